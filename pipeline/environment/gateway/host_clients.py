"""What the host's own package clients are set to use, so that the gateway needs no settings of its own."""

import netrc
import os
import re
import subprocess
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pipeline.config.files import as_text
from pipeline.config.gateway import Upstream

UpstreamFields = dict[str, Any]


class HostClient(ABC):
    """How the host reaches one kind of registry."""

    name: str
    """The key under [gateway], and the first part of the gateway's paths."""
    token_scheme = "Bearer "

    @abstractmethod
    def default_urls(self) -> list[str]:
        """The client's built-in registry, then any host that keeps its files. Empty with no client to ask."""

    default_in_layer: tuple[str, bytes] | None = None
    """A glob of a file in a toolchain layer, and the pattern whose group is the built-in registry there."""

    def default_urls_in(self, layers: Path) -> list[str]:
        """For a host with no client of its own. The layer is read, never run."""
        if self.default_in_layer:
            glob, pattern = self.default_in_layer
            for file in layers.glob(glob):
                with suppress(OSError):
                    if url := re.search(pattern, file.read_bytes()):
                        return [url[1].decode()]
        return []

    @abstractmethod
    def settings(self) -> tuple[list[UpstreamFields], list[UpstreamFields]]:
        """The registries that replace the default one, and those that are asked before them."""

    def login(self, url: str) -> UpstreamFields:
        with suppress(OSError, netrc.NetrcParseError):
            logins = netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
            if login := logins.get(urlsplit(url).hostname or ""):
                return {"username": login[0], "password": login[2]}
        return {}

    def certificates(self) -> list[str | None]:
        """The paths of certificates that the client is told to trust."""
        return []

    def canonical(self, package: str) -> str:
        return package.lower()

    def configured(self, default: Callable[[], list[str]]) -> list[Upstream]:
        """What the client is set to use, in the order to ask. Folders and git indexes are skipped."""
        main, extra = self.settings()
        upstreams = []
        for entry in [*extra, *(main or [{"url": url} for url in default()[:1]])]:
            with suppress(ValueError):
                upstream = Upstream.model_validate(entry)
                if not (upstream.username or upstream.token):
                    upstream = Upstream.model_validate(entry | self.login(upstream.url))
                upstreams.append(upstream)
        return upstreams


def ca_bundles(clients: Iterable[HostClient]) -> list[Path]:
    found = [os.environ.get("SSL_CERT_FILE"), *(path for client in clients for path in client.certificates())]
    return [Path(path) for path in dict.fromkeys(found) if path and os.path.isfile(path)]


def ask(*command: str, without: str = "=", **variables: str) -> list[str]:
    env = {name: value for name, value in os.environ.items() if not name.upper().startswith(without)}
    try:
        # From the root folder, so that no repository's own configuration has a say.
        done = subprocess.run(
            command, cwd="/", env=env | variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.decode(errors="replace").split() if done.returncode == 0 else []


def text_file(path: Path) -> str:
    try:
        return as_text(path.read_bytes())
    except OSError:
        return ""


def toml_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text_file(path))
    except tomllib.TOMLDecodeError:
        return {}
