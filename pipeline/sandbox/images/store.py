"""Built images and the guest kernel. Each lies in a folder named for its content; links give the names."""

import json
import os
import re
import time
from pathlib import Path

from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.sandbox import seals
from pipeline.sandbox.errors import Unavailable
from pipeline.sandbox.folders import remove_tree
from pipeline.sandbox.root import Root

DEFAULT = "default"
_RETIRED_SECONDS = 24 * 3600


class ImageStore:
    def __init__(self, settings: Settings) -> None:
        self.folder = (settings.sandbox.image_folder or settings.home / "sandbox" / "images").absolute()
        self.contents = self.folder / "contents"

    def name_link(self, name: str) -> Path:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}", name, re.ASCII):
            raise UsageError(f"{name!r} is no image name; use letters, digits, '.', '_' and '-'.")
        return self.folder / "names" / name

    @property
    def kernel_link(self) -> Path:
        return self.folder / "names" / ".kernel"

    def find(self, name: str) -> Root | None:
        link = self.name_link(name)
        if not link.exists():
            return None
        folder = link.resolve()
        drive = folder / "root.erofs"
        try:
            record = json.loads((folder / "image.json").read_text())
            return Root(
                f"image-{folder.name}",
                folder / "root",
                record["path"],
                record["python"],
                variables=tuple(record["variables"].items()),
                drive=drive if drive.exists() else None,
            )
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            raise _damaged(name) from None

    def require_intact(self, name: str, root: Root) -> None:
        """Building one takes the operator's archive or a mirror, and minutes, so no run does it."""
        if is_damaged(root.folder.parent):
            raise _damaged(name)

    def require_intact_drive(self, name: str, root: Root) -> None:
        if root.drive and is_drive_damaged(root.drive):
            raise _damaged(name)

    def point(self, link: Path, content: Path) -> None:
        link.parent.mkdir(parents=True, exist_ok=True)
        if link.exists():
            os.utime(link.resolve())  # when it was retired
        draft = link.with_name(".draft")
        draft.unlink(missing_ok=True)
        draft.symlink_to(os.path.relpath(content, link.parent))
        draft.replace(link)

    def prune(self) -> None:
        """Removes what has had no name for a day, by when no run is still using it."""
        named = {link.resolve() for link in (self.folder / "names").iterdir()}
        for content in self.contents.iterdir():
            if content.resolve() not in named and time.time() - content.stat().st_mtime > _RETIRED_SECONDS:
                remove_tree(content)


def is_damaged(content: Path) -> bool:
    if (content / seals.FILE).exists():
        return not seals.intact(content)
    # An earlier release built it, or its seal went with the rest.
    try:
        return not (content / "kernel").exists() and not json.loads((content / "image.json").read_text())
    except (OSError, ValueError):
        return True


def mark_drive(draft: Path, drive: Path) -> None:
    """The drive is added after its folder is sealed, and only where Firecracker is wanted."""
    seals.write_checked(drive.with_suffix(".mark"), seals.sample(draft))


def is_drive_damaged(drive: Path) -> bool:
    mark = drive.with_suffix(".mark")  # an earlier release left none
    return mark.exists() and seals.read_checked(mark) != seals.sample(drive)


def _damaged(name: str) -> Unavailable:
    return Unavailable(f"The image {name!r} is damaged on this worker's disk; run `fixbox image build`.")
