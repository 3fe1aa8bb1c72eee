"""Cargo's sparse registry protocol."""

import json
import re

from pipeline.config.gateway import Upstream
from pipeline.environment.gateway.digests import hex_claims
from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.registry import PackageRequest, Registry, Route
from pipeline.environment.gateway.replies import GatewayReply, Missing

_NAME = r"[\w-]{1,64}"


class Crates(Registry):
    def __init__(self, downloads: Downloads) -> None:
        super().__init__(downloads)
        self._templates: dict[str, str] = {}

    def route(self, request: PackageRequest) -> Route | None:
        if request.path == "config.json":
            config = json.dumps({"dl": request.base + "files/{crate}/{version}"})
            return Route("config.json", lambda: GatewayReply(config.encode(), "application/json"))
        if file := re.fullmatch(rf"files/({_NAME})/(\d[\w.+-]{{0,255}})", request.path, re.ASCII):
            return Route(f"{file[1]} {file[2]}", lambda: self._file(request, file[1], file[2]))
        name = request.path.rpartition("/")[2]
        if re.fullmatch(_NAME, name, re.ASCII) and request.path == f"{_prefix(name)}/{name}":
            return Route(name, lambda: GatewayReply(self._read_index(request, name.lower()), "text/plain"))
        return None

    def _read_index(self, request: PackageRequest, name: str) -> bytes:
        candidates = self.upstreams.serving(name, request.named)
        with self.downloads.page(candidates, f"{_prefix(name)}/{name}") as page:
            releases = (json.loads(line) for line in page.body.splitlines() if line.strip())
            checksums = {release["vers"]: release["cksum"] for release in releases}
        self._remember(request, name, {"upstream": candidates.index(page.upstream), "versions": checksums})
        return page.body

    def _file(self, request: PackageRequest, name: str, version: str) -> GatewayReply:
        listing = self._recall(request, name.lower(), lambda: self._read_index(request, name.lower()))
        if not (checksum := listing["versions"].get(version)):
            raise Missing
        claims = [*self.pins.get((name, version), []), *hex_claims("the index", {"sha256": checksum})]
        upstream = self.upstreams.serving(name.lower(), request.named)[listing["upstream"]]
        template = url = self._template(upstream)
        values = {"crate": name, "version": version, "prefix": _prefix(name), "sha256-checksum": checksum}
        for marker, value in (values | {"lowerprefix": _prefix(name).lower()}).items():
            url = url.replace(f"{{{marker}}}", value)
        if url == template:
            url = f"{template.rstrip('/')}/{name}/{version}/download"
        # The download host is the registry's own setting, which no publisher of a crate can change.
        return GatewayReply(self.downloads.file(url, upstream, claims, own_host=template))

    def _template(self, upstream: Upstream) -> str:
        if upstream.url not in self._templates:
            with self.downloads.page([upstream], "config.json") as page:
                self._templates[upstream.url] = json.loads(page.body)["dl"]
        return self._templates[upstream.url]


def _prefix(name: str) -> str:
    return {1: "1", 2: "2", 3: f"3/{name[:1]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
