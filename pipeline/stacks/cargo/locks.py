"""The hashes and addresses in Cargo's files."""

from pipeline.config.toml import load_toml
from pipeline.environment.gateway.digests import hex_claims
from pipeline.environment.gateway.locks import Entries, LockedFile, LockReader, NamedRegistry


def _cargo_lock(path: str, text: str) -> Entries:
    for package in load_toml(text).get("package", []):
        if package.get("source", "").startswith("sparse+"):
            yield NamedRegistry("crates", package["source"])
        claims = hex_claims(path, {"sha256": package.get("checksum")})
        yield LockedFile("crates", str(package["name"]), str(package["version"]), claims)


def _cargo_config(path: str, text: str) -> Entries:
    config = load_toml(text)
    for name, table in (config.get("registries", {}) | config.get("source", {})).items():
        if (url := table.get("index") or table.get("registry", "")).startswith(
            "sparse+"
        ) and name != "crates-io":
            yield NamedRegistry("crates", url, name)


READERS: dict[str, LockReader] = {
    "Cargo.lock": _cargo_lock,
    ".cargo/config.toml": _cargo_config,
    ".cargo/config": _cargo_config,
}
