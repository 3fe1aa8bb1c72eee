"""Where a repository lives, how git reaches it, and what its refusals mean."""

import base64
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pipeline.errors import FixboxError, TryLater


class MissingRef(FixboxError):
    """The remote has no such branch or commit."""


class BranchMoved(FixboxError):
    """The branch is not where the pusher last saw it."""


class PushRefused(FixboxError):
    """The remote will not take this push, and trying again will not help."""


class WorkflowRefused(PushRefused):
    """The push holds a workflow file that no branch there has, and the token may not write those."""


_TRANSIENT = re.compile(
    r"error: (5\d\d|429|408)|HTTP (5\d\d|429|408)|Could not resolve|Failed to connect|Couldn't connect"
    r"|Connection (refused|reset)|timed out|too slow|early EOF|hung up|Empty reply|unexpected disconnect"
    r"|(Recv|Send) failure|transfer closed|non-properly terminated|Internal Server Error"
    r"|due to timeout|No space left on device",
    re.IGNORECASE,
)
_DENIED = re.compile(r"error: 40[13]|HTTP 40[13]|Authentication failed|could not read Username")
_UNKNOWN_TOKEN = re.compile(
    r"error: 40[134]|HTTP 40[134]|Authentication failed|could not read Username"
    r"|[Rr]epository ('.*' )?not found"
)
_MISSING_REF = re.compile(r"couldn't find remote ref|not our ref|unadvertised object|no such remote ref")


@dataclass(frozen=True)
class Remote:
    url: str = field(repr=False)
    """An HTTP(S) URL or a local path."""
    token: str | None = field(default=None, repr=False)
    token_may_be_new: bool = False
    """A token that was minted just now may not have reached every server."""
    mend: Callable[[], None] | None = field(default=None, repr=False, compare=False)
    """For a repository of Fixbox's own: repairs it, after which a failed command is tried once more."""

    @property
    def is_local(self) -> bool:
        return "://" not in self.url or self.url.startswith("file://")

    @property
    def address(self) -> str:
        """The URL without credentials: fit for argv and for messages."""
        if "://" not in self.url:
            return os.path.abspath(self.url)
        return re.sub(r"(?<=://)[^/]*@", "", self.url, count=1)

    @property
    def authorization(self) -> str | None:
        if self.is_local:
            return None
        parts = urlsplit(self.url)
        if self.token:
            pair = f"x-access-token:{self.token}"
        elif parts.username:
            pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        else:
            return None
        return f"Basic {base64.b64encode(pair.encode()).decode()}"

    def git_config(self, ca_bundle: Path | None) -> dict[str, str]:
        config = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
        if bundle := ca_bundle or os.environ.get("SSL_CERT_FILE"):
            config |= dict.fromkeys(("http.sslCAInfo", "http.proxySSLCAInfo"), os.path.abspath(bundle))
        if self.authorization:
            # git would send the header to wherever a redirect led.
            config["http.followRedirects"] = "false"
            config["http.extraHeader"] = f"Authorization: {self.authorization}"
        return config

    def program_option(self, program: str) -> list[str]:
        """For a local repository, makes the other end (`upload-pack`, `receive-pack`) run no hook."""
        quiet = "-c core.hooksPath=/dev/null -c core.fsmonitor=false -c receive.autogc=false"
        return [f"--{program}=git -c 'safe.directory=*' {quiet} {program}"] if self.is_local else []

    def may_pass_in_seconds(self, said: str) -> bool:
        return "due to timeout" in said or (self.token_may_be_new and bool(_UNKNOWN_TOKEN.search(said)))

    def failure(self, said: str, *, pushing: bool = False) -> FixboxError:
        """The error that git's complaint about this remote stands for."""
        if self.token:
            said = said.replace(self.token, "[token]")
        # A repository may well be called "certificates".
        complaint = re.sub(r"[a-z]+://[^\s']+", "", said).replace(self.address, "")
        if _MISSING_REF.search(complaint):
            return MissingRef(f"{self.address} has no such branch or commit ({said}).")
        if "certificate" in complaint.lower():
            return FixboxError(f"{self.address} is not trusted ({said}); set `ca_bundle` to its CA.")
        if _DENIED.search(complaint) or (self.token and _UNKNOWN_TOKEN.search(complaint)):
            kind = PushRefused if pushing else FixboxError
            return kind(f"{self.address} refused access ({said}); check the token and its permissions.")
        if not self.is_local and _TRANSIENT.search(complaint):
            return TryLater(f"{self.address} is not answering ({said}).")
        if pushing and "to create or update workflow" in complaint:
            return WorkflowRefused(
                f"{self.address} refused the push ({said}); someone who may change workflows must push it."
            )
        if pushing:
            remedy = "; set `sign_commits = true`" if "verified signatures" in complaint else ""
            return PushRefused(f"{self.address} refused the push ({said}){remedy}.")
        return FixboxError(f"{self.address} cannot be read ({said}); check that it is a git repository.")
