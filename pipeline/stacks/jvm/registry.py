"""Maven's repository layout, which Gradle reads too. Each file's checksum lies beside it."""

import re
from contextlib import suppress

from pipeline.config.gateway import Upstream
from pipeline.environment.gateway.digests import hex_claims
from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.registry import PackageRequest, Registry, Route
from pipeline.environment.gateway.replies import GatewayReply, Missing

_PART = r"\w[\w.+~-]*"
_ARTIFACT = re.compile(rf"((?:{_PART}/)+?)({_PART})/({_PART})/\2-[\w.+~-]+", re.ASCII)
_METADATA = re.compile(rf"((?:{_PART}/)+)maven-metadata\.xml(?:\.\w+)?", re.ASCII)
_CHECKSUMS = (".sha1", ".md5", ".sha256", ".sha512", ".asc")


class MavenRepository(Registry):
    def __init__(self, downloads: Downloads) -> None:
        super().__init__(downloads)
        self._checksums: dict[str, str] = {}
        """By path. A client asks for each right after its file."""

    def route(self, request: PackageRequest) -> Route | None:
        path = request.path
        if len(path) > 1024:
            return None
        if listing := _METADATA.fullmatch(path):
            parts = listing[1].split("/")[:-1]
            *group, name = parts[:-1] if path.count("/") > 2 and parts[-1].endswith("-SNAPSHOT") else parts
            package = f"{'.'.join(group)}:{name}"
            return Route(package, lambda: self._page(package, path))
        if artifact := _ARTIFACT.fullmatch(path):
            package = f"{artifact[1][:-1].replace('/', '.')}:{artifact[2]}"
            answer = self._page if path.endswith(_CHECKSUMS) else self._file
            return Route(f"{package}:{artifact[3]}", lambda: answer(package, path))
        return None

    def _serving(self, package: str) -> list[Upstream]:
        """A name that an upstream's `packages` claims is asked of nobody else."""
        listed = list(self.upstreams.serving(package))
        return listed if listed[0].packages else listed + self.added

    def _page(self, package: str, path: str) -> GatewayReply:
        if checksum := self._checksums.get(path):
            return GatewayReply(checksum.encode(), "text/plain")
        with self.downloads.page(self._serving(package), path) as page:
            return GatewayReply(page.body, "text/plain")

    def _file(self, package: str, path: str) -> GatewayReply:
        for upstream in self._serving(package):
            checksum = self._checksum(upstream, path)
            with suppress(Missing):
                claims = hex_claims("its .sha1 file", {"sha1": checksum})
                file = self.downloads.file(upstream.url + path, upstream, claims)
                self._checksums[f"{path}.sha1"] = checksum
                return GatewayReply(file)
        raise Missing

    def _checksum(self, upstream: Upstream, path: str) -> str:
        """SHA-1 is the one that every repository has. Old files put a name before or after it."""
        with suppress(Missing), self.downloads.page([upstream], f"{path}.sha1") as page:
            found = re.search(rb"\b[0-9a-fA-F]{40}\b", page.body[:4096])
            return found[0].decode() if found else "unreadable"
        return ""
