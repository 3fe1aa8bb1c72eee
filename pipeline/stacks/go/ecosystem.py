"""Points Go at the gateway, and the gateway at the proxies that the host's Go uses."""

import os
import re

from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.ecosystem import DEFAULT, Ecosystem
from pipeline.environment.gateway.host_clients import UpstreamFields, ask
from pipeline.environment.gateway.registry import Registry
from pipeline.stacks.go.locks import READERS
from pipeline.stacks.go.registry import GoModules


class GoEcosystem(Ecosystem):
    name = "go"
    default_in_layer = "go-*/data/go/go.env", rb"(?m)^GOPROXY=(https://[^,|\s]+)"
    lock_readers = READERS

    def registry(self, downloads: Downloads) -> Registry:
        return GoModules(downloads)

    def client_env(self, base: str) -> dict[str, str]:
        return {"GOPROXY": f"{base}/{DEFAULT}", "GOSUMDB": "off"}

    def default_urls(self) -> list[str]:
        proxies = ask("go", "env", "GOPROXY", without="GOPROXY", GOENV="off", GOTOOLCHAIN="local")
        return re.findall(r"https://[^,|]+", " ".join(proxies))

    def settings(self) -> tuple[list[UpstreamFields], list[UpstreamFields]]:
        proxies = os.environ.get("GOPROXY") or " ".join(ask("go", "env", "GOPROXY", GOTOOLCHAIN="local"))
        return [{"url": url} for url in re.split(r"[,|]", proxies) if url], []
