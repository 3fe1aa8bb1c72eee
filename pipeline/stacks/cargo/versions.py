"""Rust as a toolchain, and where a crate says which version it needs."""

import re

from pipeline.environment.detection.folder import Folder, parse_toml, string
from pipeline.environment.toolchains.stated import path_of
from pipeline.environment.toolchains.tool import Tool, Wish
from pipeline.stacks.cargo.crates import members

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
        if re.search(r"(?m)^version = 4\s*$", one.text("Cargo.lock")):
            wishes.append(Wish("rust", ">=1.78", f"{path_of(one, 'Cargo.lock')}'s format", "limit"))
    for one in (folder, *folder.parents(), *(folder / path for path in members(folder))):
        manifest, file = one.toml("Cargo.toml"), path_of(one, "Cargo.toml")
        for table in ("package",), ("workspace", "package"):
            oldest = string(manifest, *table, "rust-version")
            wishes.append(Wish("rust", oldest and f">={oldest}", f"{file}'s rust-version", "limit"))
            edition = _EDITIONS.get(string(manifest, *table, "edition"), "")
            wishes.append(Wish("rust", edition, f"{file}'s edition", "limit"))
        if "3" in (string(manifest, table, "resolver") for table in ("package", "workspace")):
            wishes.append(Wish("rust", ">=1.84", f"{file}'s resolver", "limit"))
    # A workspace's crates mostly say the same.
    return list({(wish.versions, wish.kind): wish for wish in wishes[::-1]}.values())[::-1]
