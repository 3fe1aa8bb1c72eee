"""The Go module proxy protocol. It carries no hashes, so go.sum is the only word on a file."""

import re
from contextlib import suppress

from pipeline.environment.gateway.registry import PackageRequest, Registry, Route
from pipeline.environment.gateway.replies import GatewayReply, Missing

_PART = r"[\w!~-][\w.!~+-]*"
_PATH = re.compile(rf"({_PART}(?:/{_PART})*)/(?:@latest|@v/list|@v/({_PART})\.(info|mod|zip))", re.ASCII)


class GoModules(Registry):
    def route(self, request: PackageRequest) -> Route | None:
        if len(request.path) > 1024 or not (match := _PATH.fullmatch(request.path)):
            return None
        module, version = _unescape(match[1]), _unescape(match[2] or "")
        return Route(f"{module} {version}".strip(), lambda: self._answer(request, module, version, match[3]))

    def _answer(self, request: PackageRequest, module: str, version: str, kind: str | None) -> GatewayReply:
        candidates = self.upstreams.serving(module)
        if kind not in ("mod", "zip"):
            with self.downloads.page(candidates, request.path) as page:
                return GatewayReply(page.body, "text/plain")
        pinned = self.pins.get((module, f"{version}/go.mod" if kind == "mod" else version), [])
        for upstream in candidates:
            with suppress(Missing):
                return GatewayReply(self.downloads.file(upstream.url + request.path, upstream, pinned))
        raise Missing


def _unescape(text: str) -> str:
    return re.sub(r"!([a-z])", lambda match: match[1].upper(), text)
