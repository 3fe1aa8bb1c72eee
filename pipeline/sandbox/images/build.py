"""Builds one guest image for every backend."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.sandbox import ImageSettings
from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.sandbox.folders import locked, open_to_all, remove_tree
from pipeline.sandbox.images import debian, kernel
from pipeline.sandbox.images.oci import architecture, unpack_archive
from pipeline.sandbox.images.store import DEFAULT, ImageStore, is_damaged, is_drive_damaged, mark_drive
from pipeline.sandbox.images.unpack import inside, remove, unpack
from pipeline.sandbox.root import ETC, MOUNT_POINTS, SYSTEM_PATH, digest
from pipeline.sandbox.seals import seal
from pipeline.sandbox.tools import find_tool, make_drive

_ALWAYS = ("ca-certificates", "git", "netbase", "procps", "python3")
_KEPT_VARIABLES = ("GOROOT", "JAVA_HOME", "RUSTUP_HOME")
_LAYOUT = (ETC, MOUNT_POINTS)

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Built:
    name: str
    id: str
    cached: bool


def build_image(
    settings: Settings,
    name: str = DEFAULT,
    *,
    archive: Path | None = None,
    firecracker: bool = True,
    refresh: bool = False,
    progress: Progress = lambda _: None,
) -> Built:
    """`refresh` fetches Debian's packages again, for their updates."""
    store = ImageStore(settings)
    link = store.name_link(name)
    if name != DEFAULT and name not in settings.sandbox.images and archive is None:
        raise UsageError(f"No image is named {name!r}; add [sandbox.images.{name}] to config.toml.")
    image = settings.sandbox.images.get(name, ImageSettings())
    archive = archive or image.archive
    if firecracker:
        find_tool("mkfs.erofs", "install the erofs-utils package, or pass --no-firecracker")
    packages = sorted({*_ALWAYS, *settings.sandbox.base_packages, *image.packages})
    source = debian.suite(settings), architecture()

    def fill_root(draft: Path) -> str:
        (draft / "root").mkdir()
        if archive:
            _finish(draft, unpack_archive(archive, draft / "root", progress))
            return _sha256(archive)
        content = _from_debian(settings, packages, draft / "root", progress, install=True)
        remove(draft / "root/etc/apt")  # it names this host's mirror
        _finish(draft, {})
        return content

    def fill_kernel(draft: Path) -> str:
        progress("Fetching the guest kernel")
        _from_debian(settings, kernel.packages(), draft / "root", progress, install=False)
        image, initramfs = kernel.boot_files(draft / "root")
        remove_tree(draft / "root")
        (draft / "kernel").write_bytes(image)
        (draft / "initramfs").write_bytes(initramfs)
        open_to_all(draft)
        return _sha256(draft / "kernel") + _sha256(draft / "initramfs")

    store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(store.folder):
        recipe = _sha256(archive) if archive else (source, packages)
        content, cached = _cached(store, recipe, fill_root, refresh)
        if firecracker:
            if not (drive := content / "root.erofs").exists() or is_drive_damaged(drive):
                progress("Writing the root drive")
                remove(content / "draft.erofs")
                make_drive(content / "root", content / "draft.erofs", owner=0)
                mark_drive(content / "draft.erofs", drive)
                (content / "draft.erofs").rename(drive)
            store.point(store.kernel_link, _cached(store, (source, kernel.MODULES), fill_kernel, refresh)[0])
        store.point(link, content)
        store.prune()
    return Built(name, f"image-{content.name}", cached)


def _cached(
    store: ImageStore, recipe: object, fill: Callable[[Path], str], refresh: bool
) -> tuple[Path, bool]:
    link = store.folder / "recipes" / digest(recipe, _LAYOUT)
    if link.exists() and is_damaged(link.resolve()):
        remove_tree(link.resolve())
    if link.exists() and not refresh:
        return store.contents / link.resolve().name, True
    draft = store.contents / ".draft"
    remove_tree(draft)
    draft.mkdir(parents=True)
    try:
        content = store.contents / digest(fill(draft), _LAYOUT)
        if is_damaged(content):
            remove_tree(content)
            seal(draft)
            draft.rename(content)
    finally:
        remove_tree(draft)
    store.point(link, content)
    return content, False


def _from_debian(
    settings: Settings, packages: list[str], root: Path, progress: Progress, *, install: bool
) -> str:
    tar = root.with_suffix(".tar")
    debian.bootstrap(settings, packages, tar, progress, install=install)
    progress("Unpacking")
    with tar.open("rb") as file:
        unpack(file, root)
    content = _sha256(tar)
    tar.unlink()
    return content


def _finish(draft: Path, variables: dict[str, str]) -> None:
    root = draft / "root"
    remove(root / ".fixbox")
    for place in MOUNT_POINTS:
        remove(root / place[1:])
        (root / place[1:]).mkdir(parents=True)
    for place in "etc", "var":
        inside(root, place).mkdir(parents=True, exist_ok=True)
    remove(inside(root, "var") / "tmp")
    (inside(root, "var") / "tmp").symlink_to("/tmp")
    for name, text in ETC.items():
        remove(inside(root, "etc") / name)
        (inside(root, "etc") / name).write_text(text)
    open_to_all(root)
    servers = sorted(inside(root, "usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [*variables.get("PATH", SYSTEM_PATH).split(":"), *(f"/{p.relative_to(root)}" for p in servers)]

    def locate(program: str, folders: list[str]) -> str:
        for folder in folders:
            if os.path.isfile(inside(root, f"{folder}/{program}")):
                return f"{folder}/{program}"
        raise UsageError(f"The image has no `{program}`; it needs bash, git, and Python 3.9 or later.")

    locate("bash", ["/bin"])
    locate("git", folders)
    record = {
        "path": ":".join(folders),
        # The system's own first: what leads the PATH may be a version manager's shim.
        "python": locate("python3", [*SYSTEM_PATH.split(":"), *folders]),
        "variables": {name: variables[name] for name in _KEPT_VARIABLES if name in variables},
    }
    (draft / "image.json").write_text(json.dumps(record))


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}); check the path.") from None
