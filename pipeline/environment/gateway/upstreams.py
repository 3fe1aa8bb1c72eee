"""The list: which registries the gateway asks, and which hosts it may contact at all."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from ipaddress import ip_address
from pathlib import Path
from socket import getaddrinfo
from typing import NamedTuple

import httpx

from pipeline.config.gateway import GatewaySettings, Upstream
from pipeline.environment.gateway.host_clients import HostClient
from pipeline.environment.gateway.replies import DownloadRefused, UpstreamDown


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int | None

    @classmethod
    def of(cls, url: str) -> "Origin":
        """Parsed by the library that will connect, so that the check and the connection cannot disagree."""
        try:
            parsed = httpx.URL(url.removeprefix("sparse+"))
            return cls(parsed.scheme, parsed.raw_host.decode().lower(), parsed.port)
        except (httpx.InvalidURL, ValueError):
            return cls("", "an unreadable address", None)

    def __str__(self) -> str:
        address = self.host + (f":{self.port}" if self.port else "")
        return address if self.scheme in ("https", "") else f"{self.scheme}://{address}"


def off_the_list(url: str) -> DownloadRefused:
    return DownloadRefused(
        f"it would come from {Origin.of(url)}, which is not on the gateway's list; "
        "add it as an upstream under [gateway], or to gateway.allowed_hosts"
    )


class Upstreams:
    """One ecosystem's list. The host's clients are asked once, and only when needed."""

    def __init__(self, client: HostClient, settings: GatewaySettings, layers: Path | None = None) -> None:
        self.client = client
        self.ecosystem = client.name
        self._settings = settings
        self._layers = layers

    @cached_property
    def all(self) -> Sequence[Upstream]:
        chosen: Sequence[Upstream] = getattr(self._settings, self.ecosystem)
        return chosen or self.client.configured(lambda: self._defaults)

    @cached_property
    def _defaults(self) -> list[str]:
        return self.client.default_urls() or (
            self.client.default_urls_in(self._layers) if self._layers else []
        )

    def forget_if_unknown(self) -> None:
        """A layer that was fetched since the last setup may know the default."""
        if self.__dict__.get("_defaults") == []:
            for name in "_defaults", "all":
                self.__dict__.pop(name, None)

    def serving(self, package: str, named: str | None = None) -> Sequence[Upstream]:
        """Whom to ask, in order. `named` is a registry that the repository itself asks for."""
        if named is not None:
            if same := [upstream for upstream in self.all if _same_registry(upstream.url, named)]:
                return same
            if self.is_allowed_host(named):
                return [Upstream(url=Upstream(url=named).url)]
            if not self._is_default(named):
                raise off_the_list(named)
        owners = [upstream for upstream in self.all if self._owns(upstream, package)]
        if found := owners or [upstream for upstream in self.all if not upstream.packages]:
            return found
        raise UpstreamDown(f"no registry is known for it; set gateway.{self.ecosystem}", passing=False)

    def can_serve(self, named: str) -> bool:
        known = any(_same_registry(upstream.url, named) for upstream in self.all)
        return known or self.is_allowed_host(named) or self._is_default(named)

    def is_the_usual(self, url: str) -> bool:
        """Whether a repository that names this registry asks for no more than the default."""
        general = [upstream.url for upstream in self.all if not upstream.packages]
        return any(_same_registry(last, url) for last in general[-1:]) or self._is_default(url)

    def stands_for(self, url: str) -> bool:
        """Whether a lock file's URL means "the registry": an upstream, or the default that they mirror."""
        if any(Origin.of(upstream.url) == Origin.of(url) for upstream in self.all):
            return True
        return self._is_default(url) or self._is_default(url.replace("http://", "https://", 1))  # an old lock

    def is_allowed_host(self, url: str) -> bool:
        origin = Origin.of(url)
        for host in self._settings.allowed_hosts:
            allowed = Origin.of((host if "://" in host else f"https://{host}").replace("*.", "", 1))
            named = origin.host.endswith(f".{allowed.host}") if "*" in host else origin.host == allowed.host
            if named and (origin.scheme, origin.port) == (allowed.scheme, allowed.port):
                return True
        return False

    def may_contact(self, url: str) -> bool:
        if self.is_allowed_host(url) or any(Origin.of(u.url) == Origin.of(url) for u in self.all):
            return True
        # The default registry's file host is on the list only when that registry is.
        return self._is_default(url) and any(self._is_default(upstream.url) for upstream in self.all)

    def over_tls(self, url: str) -> str:
        """A registry behind a proxy that ends TLS for it often links to itself by plain HTTP."""
        secure = "https://" + url.removeprefix("http://")
        is_an_upstream = url.startswith("http://") and Origin.of(secure) in (
            Origin.of(u.url) for u in self.all
        )
        return secure if is_an_upstream and not self.may_contact(url) else url

    def may_follow(self, sent_by: Origin, url: str) -> bool:
        """Whether this is an upstream's own redirect to public storage. Only for a file of known hash."""
        target = Origin.of(url)
        if self.may_contact(url) or sent_by not in (Origin.of(upstream.url) for upstream in self.all):
            return False
        return target.scheme == "https" and _is_public(target.host)

    def public_file_host(self, registry: str) -> str | None:
        """Where the default registry keeps its files, if `registry` is that one."""
        return self._defaults[-1] if self._is_default(registry) else None

    def _is_default(self, url: str) -> bool:
        return Origin.of(url) in map(Origin.of, self._defaults)

    def _owns(self, upstream: Upstream, package: str) -> bool:
        spell = self.client.canonical
        return any(fnmatchcase(spell(package), spell(glob)) for glob in upstream.packages)


def _is_public(host: str) -> bool:
    """A name that only a proxy can resolve could be anywhere, so it is not."""
    try:
        return all(ip_address(address[0]).is_global for *_, address in getaddrinfo(host, None))
    except (OSError, ValueError):
        return False


def _same_registry(known: str, named: str) -> bool:
    if Origin.of(known) != Origin.of(named):
        return False
    return httpx.URL(known).path.rstrip("/") == httpx.URL(named.removeprefix("sparse+")).path.rstrip("/")
