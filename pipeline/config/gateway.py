"""`[gateway]`: where setup's packages may come from."""

from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt, SecretStr, field_validator, model_validator

from pipeline.config.policy import Strings
from pipeline.config.section import Section


class Upstream(Section):
    """A registry or a mirror of one. A bare URL is enough, and may hold `user:password@`."""

    url: str
    """The registry's address. It may hold `user:password@`."""
    username: str | None = None
    """The login's name."""
    password: SecretStr | None = None
    """The login's password."""
    token: SecretStr | None = None
    """Sent as a bearer token, or as it is for crates."""
    packages: Strings = ()
    """Globs of names that come from here and are never asked of a general upstream."""

    @model_validator(mode="before")
    @classmethod
    def _take_credentials_out_of_the_url(cls, value: Any) -> Any:
        fields = {"url": value} if isinstance(value, str) else value
        if not isinstance(fields, dict) or not isinstance(fields.get("url"), str):
            return fields
        parts = urlsplit(fields["url"].strip().removeprefix("sparse+"))
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("an upstream's url must start with https:// or http:// and name a host")
        found = {"username": parts.username, "password": parts.password}
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"
        return {key: unquote(text) for key, text in found.items() if text} | fields | {"url": url}


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | dict | Upstream) else value


Upstreams = Annotated[tuple[Upstream, ...], BeforeValidator(_one_or_many)]


class GatewaySettings(Section):
    """An empty list of upstreams means those that the host's own client uses."""

    pypi: Upstreams = ()
    """Python indexes: a URL, an upstream's table, or a list of them. Unset, the host's own client says."""
    npm: Upstreams = ()
    """The same for npm."""
    crates: Upstreams = ()
    """The same for Cargo's sparse indexes."""
    go: Upstreams = ()
    """The same for Go module proxies."""
    maven: Upstreams = ()
    """The same for Maven and Gradle."""
    gradle_plugins: Upstreams = ()
    """The same for Gradle's plugins, asked for what `maven` lacks."""
    conda: Upstream | None = None
    """A mirror of conda-forge, from which toolchains come."""
    fetch_toolchains: bool = True
    """Whether a toolchain that the image lacks is fetched."""
    allowed_hosts: Strings = ()
    """Other hosts that an index, redirect, lock file or manifest may point at. They get no credentials. Write
    `host`, `*.domain`, `host:port` or `http://host:port`."""
    cache_mb: NonNegativeInt = 10_240
    """The room for cached packages. The least recently used go first."""
    max_file_mb: PositiveInt = 4096
    """The largest file that is served."""

    @field_validator("allowed_hosts")
    @classmethod
    def _hosts_only(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        for host in hosts:
            parts = urlsplit(host if "://" in host else f"https://{host}")
            name = (parts.hostname or "").removeprefix("*.")
            if not name or "*" in name or parts.path.strip("/") or parts.username or parts.port == 0:
                raise ValueError("write each as host, *.domain, host:port or http://host:port, with no path")
        return hosts
