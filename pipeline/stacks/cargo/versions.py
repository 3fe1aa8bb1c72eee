"""Rust as a toolchain, and where a crate says which version it needs."""

import re

from pipeline.environment.detection.folder import Folder, parse_toml, string
from pipeline.environment.toolchains.stated import path_of
from pipeline.environment.toolchains.tool import Tool, Wish

RUST = Tool(
    name="rust",
    title="Rust",
    package="rust",
    programs=("cargo", "rustc"),
    # Older ones know neither the sparse index nor the debug setting that the stack passes.
    supported=">=1.71",
    line=2,
    without=("gcc_impl_*", "sysroot_*"),
    in_numbers=lambda text: re.sub(r"-(x86_64|aarch64)-.*", "", text),
)
_EDITIONS = {"2024": ">=1.85"}


def stated_versions(folder: Folder) -> list[Wish]:
    wishes = []
    for one in (folder, *folder.parents()):
        for name in "rust-toolchain", "rust-toolchain.toml":
            text = one.text(name).strip()
            channel = string(parse_toml(text), "toolchain", "channel") if "[" in text else text
            wishes.append(Wish("rust", channel, path_of(one, name)))
        manifest, file = one.toml("Cargo.toml"), path_of(one, "Cargo.toml")
        for table in ("package",), ("workspace", "package"):
            oldest = string(manifest, *table, "rust-version")
            wishes.append(Wish("rust", oldest and f">={oldest}", f"{file}'s rust-version", "limit"))
            edition = _EDITIONS.get(string(manifest, *table, "edition"), "")
            wishes.append(Wish("rust", edition, f"{file}'s edition", "limit"))
    return wishes
