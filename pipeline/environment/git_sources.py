"""Other git repositories that a repository asks for. The host fetches only those that the operator allows."""

import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from pipeline.config.policy import Policy
from pipeline.environment.cache import disk_bytes
from pipeline.errors import FixboxError
from pipeline.git.mirror import Mirror, Remote

_SSH = re.compile(r"(?:(?:ssh|git)://(?:[^@/]+@)?([\w.-]+)(?::\d+)?[/:]|[\w.-]+@([\w.-]+):/?)(.+)")
_PLAIN_URL = re.compile(r"https?://[\w.-]+(:\d+)?(/[\w.~+-]+)+")


def https_form(url: str) -> str:
    """SSH and git:// addresses are fetched over HTTPS, and credentials in a URL are never used."""
    url = url.removeprefix("git+").rstrip("/")
    if match := _SSH.fullmatch(url):
        return f"https://{match[1] or match[2]}/{match[3]}"
    return re.sub(r"(?<=://)[^/]*@", "", url, count=1)


@dataclass
class GitSources:
    """One checkout's or one setup's access to other repositories, under one size cap."""

    remote: Remote | None
    policy: Policy
    ca_bundle: Path | None
    check: Callable[[], None]
    token_for: Callable[[str], str | None] = lambda _url: None
    """For another repository on the same server, which `remote`'s own token may not open."""
    spent: int = 0

    def resolve(self, url: str, parent: Remote | None) -> str:
        if not url.startswith(("./", "../")) or not parent:
            return https_form(url)
        if "://" not in parent.address:
            return posixpath.normpath(f"{parent.address}/{url}")
        parts = urlsplit(parent.address)
        return parts._replace(path=posixpath.normpath(f"{parts.path}/{url}")).geturl()

    def allowed(self, url: str) -> Remote | None:
        """The remote to fetch `url` from, if `git_dependencies` lists it."""
        local = url.startswith("/") and self.remote is not None and self.remote.is_local
        # Anything that a server might read as another path or host could slip past a glob.
        if not (local or _PLAIN_URL.fullmatch(url)) or {".", ".."} & set(url.split("/")):
            return None
        name = url.removesuffix(".git")
        for glob in self.policy.git_dependencies:
            pattern = https_form(glob).removesuffix(".git")
            # A `*` in the host must not reach into the path.
            host_matches = pattern == "*" or fnmatchcase(urlsplit(name).netloc, urlsplit(pattern).netloc)
            if host_matches and fnmatchcase(name, pattern):
                if self.remote and urlsplit(self.remote.address)[:2] == urlsplit(url)[:2]:
                    return Remote(url, self.token_for(url) or self.remote.token)
                return Remote(url)
        return None

    def spend(self, size: int, what: str) -> None:
        self._refuse_past_cap(size, what)
        self.spent += size

    @contextmanager
    def fetched(self, remote: Remote, ref: str, scratch: Path) -> Iterator[tuple[Mirror, str]]:
        """A throwaway mirror in `scratch` that holds `ref`, and its commit."""
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            mirror = Mirror(Path(folder), ca_bundle=self.ca_bundle)

            def watch() -> None:
                self.check()
                self._refuse_past_cap(disk_bytes(mirror.path), remote.address)

            commit = mirror.fetch(remote, ref, check=watch, depth=1)
            watch()
            self.spend(sum(entry.size for entry in mirror.entries(commit).values()), remote.address)
            yield mirror, commit

    def _refuse_past_cap(self, size: int, what: str) -> None:
        cap = self.policy.caps.scratch_mb
        if self.spent + size > cap * 2**20:
            raise FixboxError(
                f"With {what}, submodules, LFS objects and git dependencies come to over {cap} MB; "
                "raise `caps.scratch_mb`."
            )
