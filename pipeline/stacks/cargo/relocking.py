"""How Cargo brings its lock file up to date."""

from collections.abc import Iterator

from pipeline.config.toml import load_toml
from pipeline.environment.detection.folder import Folder
from pipeline.environment.lock_files import LockedPackage, LockFile, files_named

_COMMAND = "cargo update --workspace"


def lock_files(root: Folder) -> Iterator[LockFile]:
    crates = files_named(root, r"Cargo\.toml")
    for path in files_named(root, r"Cargo\.lock"):
        folder = path.removesuffix("Cargo.lock")
        if f"{folder}Cargo.toml" in crates:
            # Members are below it. For a crate there that is no member, Cargo changes nothing.
            manifests = frozenset(crate for crate in crates if crate.startswith(folder))
            yield LockFile(path, "cargo", manifests, _COMMAND, _COMMAND, tool="cargo", packages=_packages)


def _packages(text: str) -> Iterator[LockedPackage]:
    for package in load_toml(text).get("package", []):
        if "source" in package:
            needs = tuple(need.split()[0] for need in package.get("dependencies", []))
            yield LockedPackage(package["name"], package["version"], needs)
