"""Points Cargo at the gateway, and the gateway at the registries that the host's Cargo uses."""

import mmap
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import tomlkit

from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.ecosystem import DEFAULT, PATIENCE_SECONDS, Ecosystem
from pipeline.environment.gateway.host_clients import UpstreamFields, ask, toml_file
from pipeline.environment.gateway.locks import NamedRegistry
from pipeline.environment.gateway.registry import Registry
from pipeline.stacks.cargo.locks import READERS
from pipeline.stacks.cargo.registry import Crates

_INDEX = rb"sparse\+(https://index\.[a-z.]+/)"


class CargoEcosystem(Ecosystem):
    name = "crates"
    default_in_layer = "rust-*/data/bin/cargo", _INDEX
    lock_readers = READERS
    token_scheme = ""
    merges_with_default = False

    def registry(self, downloads: Downloads) -> Registry:
        return Crates(downloads)

    def client_env(self, base: str) -> dict[str, str]:
        return {"CARGO_HTTP_TIMEOUT": str(PATIENCE_SECONDS)}

    def client_files(self, base: str, named: Mapping[str, NamedRegistry]) -> dict[str, bytes]:
        """Cargo's source replacement leaves Cargo.lock as it is."""
        tables = ['[source.crates-io]\nreplace-with = "fixbox-default"']
        # Under the repository's own name, so that this table merges with the one in its configuration.
        for name, source in {one.name or source: source for source, one in named.items()}.items():
            key, url = (tomlkit.string(text).as_string() for text in (name, named[source].url))
            tables.append(f'[source.{key}]\nregistry = {url}\nreplace-with = "fixbox-{source}"')
        for source in (DEFAULT, *named):
            tables.append(f'[source.fixbox-{source}]\nregistry = "sparse+{base}/{source}/"')
        return {".cargo/config.toml": "\n\n".join(tables).encode() + b"\n"}

    def login(self, url: str) -> UpstreamFields:
        """Cargo keeps tokens by a registry's name, and `settings` has read them."""
        return {}

    def certificates(self) -> list[str | None]:
        config = toml_file(_cargo_home() / "config.toml")
        return [os.environ.get("CARGO_HTTP_CAINFO"), config.get("http", {}).get("cainfo")]

    def settings(self) -> tuple[list[UpstreamFields], list[UpstreamFields]]:
        config, logins = (
            toml_file(_cargo_home() / "config.toml"),
            toml_file(_cargo_home() / "credentials.toml"),
        )
        sources, registries = config.get("source", {}), {}
        urls = {name: table.get("index") for name, table in config.get("registries", {}).items()}
        for variable, url in os.environ.items():
            if match := re.fullmatch(r"CARGO_REGISTRIES_(\w+)_INDEX", variable):
                urls[match[1].lower().replace("_", "-")] = url
        for name, url in (urls | {name: table.get("registry") for name, table in sources.items()}).items():
            if url and url.startswith("sparse+"):
                token = os.environ.get(f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}_TOKEN")
                token = token or logins.get("registries", {}).get(name, {}).get("token")
                registries[name] = {"url": url, "token": token}
        name = "crates-io"
        for _ in sources:
            name = sources.get(name, {}).get("replace-with", name)
        main = [registries.pop(name)] if name in registries else []
        # Cargo asks another registry only for the crates that name it; this glob matches no crate.
        return main, [entry | {"packages": "/"} for entry in registries.values()]

    def default_urls(self) -> list[str]:
        """Stable cargo has no command that prints its default index, so read it from the program."""
        for program in [*ask("rustup", "which", "cargo"), shutil.which("cargo") or ""]:
            with (
                suppress(OSError, ValueError),
                open(program, "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                if urls := re.findall(_INDEX, content):
                    return [urls[0].decode()]
        return []


def _cargo_home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
