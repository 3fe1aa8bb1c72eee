"""The read side of npm's registry protocol: package documents and tarballs."""

import json
import re
from collections import Counter
from contextlib import suppress
from urllib.parse import urljoin

from pipeline.environment.gateway.digests import hex_claims, integrity_claims
from pipeline.environment.gateway.locks import Lock
from pipeline.environment.gateway.registry import PackageRequest, Registry, Route
from pipeline.environment.gateway.replies import DownloadRefused, GatewayReply, Missing, UpstreamDown

NAME = r"(?:@[\w~-][\w.~-]{0,213}/)?[\w~][\w.~-]{0,213}"
VERSION = r"\w[\w.+-]{0,255}"
_ABBREVIATED = "application/vnd.npm.install-v1+json"


def tarball_path(name: str, version: str) -> str:
    return f"{name}/-/{name.rpartition('/')[2]}-{version}.tgz"


class Npm(Registry):
    def route(self, request: PackageRequest) -> Route | None:
        match = re.fullmatch(rf"({NAME})(?:/-/([^/]+)\.tgz|/({VERSION}))?", request.path, re.ASCII)
        if not match:
            return None
        name, stem, tag = match.groups()
        if stem is None:
            return Route(name, lambda: self._document(request, name, tag))
        version = stem.removeprefix(name.rpartition("/")[2] + "-")
        if not re.fullmatch(VERSION, version, re.ASCII):
            return None
        return Route(f"{name}@{version}", lambda: self._tarball(request, name, version))

    def address_for_lock(self, request: PackageRequest, old: Lock) -> str | None:
        name, _, file = request.path.partition("/-/")
        version = file.removeprefix(name.rpartition("/")[2] + "-").removesuffix(".tgz")
        listing = self._recall(request, name, lambda: self._document(request, name, brief=True))
        upstream = self.upstreams.serving(name, request.named)[listing["upstream"]]
        # Behind a mirror, a lock goes on naming the registry that most of its other packages do.
        bases = Counter(
            one.url.removesuffix(path)
            for one in old.files
            if one.url
            and one.url.endswith(path := tarball_path(one.package, one.key))
            and (one.any_registry or self.upstreams.stands_for(one.url))
            and self.upstreams.serving(one.package)[0] == upstream
        )
        if bases and request.named is None:
            return bases.most_common(1)[0][0] + tarball_path(name, version)
        return str(listing["versions"][version][0])

    def _document(
        self, request: PackageRequest, name: str, tag: str | None = None, *, brief: bool = False
    ) -> GatewayReply:
        candidates = self.upstreams.serving(name, request.named)
        brief = brief or _ABBREVIATED in request.accept
        accept = f"{_ABBREVIATED}, application/json;q=0.8" if brief else "application/json"
        with self.downloads.page(candidates, name.replace("/", "%2f"), accept) as page:
            document, listing = json.loads(page.body), {}
            for version, release in document.setdefault("versions", {}).items():
                if "tarball" in (dist := release.get("dist") or {}):
                    listing[version] = [
                        urljoin(page.url, dist["tarball"]),
                        dist.get("integrity"),
                        dist.get("shasum"),
                    ]
                    dist["tarball"] = request.base + tarball_path(name, version)
            self._remember(request, name, {"upstream": candidates.index(page.upstream), "versions": listing})
            if tag is not None:  # Corepack asks for one version
                document = document["versions"].get(document.get("dist-tags", {}).get(tag, tag))
            if document is None:
                raise Missing
            return GatewayReply(json.dumps(document, separators=(",", ":")).encode(), "application/json")

    def _tarball(self, request: PackageRequest, name: str, version: str) -> GatewayReply:
        candidates = self.upstreams.serving(name, request.named)
        pinned = self.pins.get((name, version), [])
        if pinned:  # a locked install needs no document where the registry keeps the usual layout
            with suppress(Missing, UpstreamDown, DownloadRefused):
                url = candidates[0].url + tarball_path(name, version)
                return GatewayReply(self.downloads.file(url, candidates[0], pinned))
        listing = self._recall(request, name, lambda: self._document(request, name, brief=True))
        if version not in listing["versions"]:
            raise Missing
        url, integrity, shasum = listing["versions"][version]
        indexed = integrity_claims("the index", integrity or "") or hex_claims("the index", {"sha1": shasum})
        return GatewayReply(self.downloads.file(url, candidates[listing["upstream"]], [*pinned, *indexed]))
