"""For `fixbox doctor`: where the gateway would fetch each kind of package. No registry is contacted."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pipeline.config.settings import Settings
from pipeline.environment.gateway.host_clients import HostClient
from pipeline.environment.gateway.upstreams import Upstreams
from pipeline.environment.toolchains.store import FOLDER

RegistryRow = tuple[str, Literal["ok", "off"], str, str]


def check_registries(settings: Settings, clients: Sequence[HostClient]) -> Iterator[RegistryRow]:
    """One with no registry is no failure, since a site may have no project of that kind."""
    for client in clients:
        upstreams = Upstreams(client, settings.gateway, settings.home / FOLDER).all
        seen = [
            f"{upstream.url} for {', '.join(upstream.packages)}" if upstream.packages else upstream.url
            for upstream in upstreams
        ]
        if any(not upstream.packages for upstream in upstreams):
            yield client.name, "ok", ", ".join(seen), ""
        else:
            detail = f"only {'; '.join(seen)}" if seen else "no registry is known"
            yield client.name, "off", detail, f"If repositories need one, set `gateway.{client.name}`."
