"""What a backend does: start the guest program and hand back its stream. The rest is shared."""

import os
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from pipeline.config.sandbox import Caps, SandboxSettings
from pipeline.sandbox.cell import Cell
from pipeline.sandbox.folders import build_sealed, hand_over, open_to_all
from pipeline.sandbox.guest.scratch import CHECKOUT, LAYER
from pipeline.sandbox.root import PROGRAM, TOOLCHAINS, Root, digest, guest_program

MOST_TOOLCHAINS = 8
"""A microVM has a drive for each, and room for few devices."""


@dataclass(frozen=True)
class GuestRequest:
    root: Root
    checkout: Path | None
    layer: Path | None
    caps: Caps
    check: Callable[[], None]
    toolchains: Mapping[str, Path] = field(default_factory=dict)
    """Folders that any uid can read, each by the name that it has under `TOOLCHAINS`."""


@dataclass(frozen=True)
class Guest:
    stream: socket.socket
    kernel: Literal["shared", "gvisor", "own"]
    unshare: tuple[Literal["user", "mount"], ...]
    """The namespaces that the guest program must make for itself."""
    held_by: str
    """What enforces the caps, as `doctor` says it."""
    limit_memory: bool = False
    limit_cpus: bool = False
    """Whether the guest must set these itself, for want of anything stronger."""
    watch: bool = False
    """Whether the guest must also poll its processes' number and total memory."""
    owner: int | None = None
    """The host uid that must own a layer, where that is not the worker's."""


class Backend(Protocol):
    needs_image: bool
    mend: str
    """What to do when a guest does not start."""

    def launch(self, request: GuestRequest, cell: Cell) -> Guest:
        """Everything that this creates belongs to `cell`, which removes it."""


def sandbox_owner(settings: SandboxSettings) -> int | None:
    """The uid that a root worker runs sandboxes as. Any other worker runs them as itself."""
    return settings.uid if os.geteuid() == 0 else None


def host_mounts(request: GuestRequest, state: Path, owner: int | None) -> list[tuple[str, str]]:
    """What to mount read-only on the root, for the backends that can share the host's folders."""
    mounts = [*request.root.mounts, (str(guest_program(state)), PROGRAM)]
    for folder, place in (request.checkout, CHECKOUT), (request.layer, LAYER):
        if folder is not None:
            if owner is not None:
                hand_over(folder, owner)
            mounts.append((str(folder), place))
    if request.toolchains:
        mounts.append((str(empty_folders(state, sorted(request.toolchains))), TOOLCHAINS))
        mounts += [(str(folder), f"{TOOLCHAINS}/{name}") for name, folder in request.toolchains.items()]
    return mounts


def empty_folders(state: Path, names: list[str]) -> Path:
    def fill(folder: Path) -> None:
        for name in names:
            (folder / name).mkdir()
        open_to_all(folder)

    return build_sealed(state / "mount-points" / digest(names), fill)
