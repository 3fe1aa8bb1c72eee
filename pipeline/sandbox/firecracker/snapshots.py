"""Boots a microVM once and saves it before it has seen any repository. Nothing else is ever saved."""

import os
import re
import shlex
import time
from contextlib import closing
from pathlib import Path

from pipeline.config.sandbox import SandboxSettings
from pipeline.sandbox.backend import MOST_TOOLCHAINS, GuestRequest
from pipeline.sandbox.cell import Cell
from pipeline.sandbox.errors import Unavailable
from pipeline.sandbox.firecracker.machine import VSOCK, Machine, find_binaries
from pipeline.sandbox.folders import build_sealed, locked, remove_tree
from pipeline.sandbox.images.kernel import cpio
from pipeline.sandbox.root import digest, guest_program
from pipeline.sandbox.tools import find_tool, run_tool

BLANK_DRIVES = ("checkout", "layer", *(f"toolchain{number}" for number in range(MOST_TOOLCHAINS)))
"""A snapshot's devices are fixed, so it has every drive that a sandbox may need. They follow the root."""
KERNEL_MB = 96
_BOOT_ARGUMENTS = (
    "console=ttyS0 quiet reboot=k panic=-1 pci=off i8042.noaux i8042.nomux i8042.dumbkbd cryptomgr.notests"
)
_UNUSED_SECONDS = 14 * 24 * 3600


class Snapshots:
    def __init__(self, settings: SandboxSettings, state: Path, kernel: Path) -> None:
        self._settings = settings
        self._state = state
        self._kernel = kernel

    def get(self, request: GuestRequest) -> Path:
        """Named for all that a restore depends on, so one from another host or version is never tried."""
        caps, firecracker = request.caps, os.stat(find_binaries()[0])
        software = firecracker.st_size, firecracker.st_mtime, os.uname().release, _processor()
        guest = request.root.id, self._kernel.resolve().name, guest_program(self._state).name, _init(request)
        machine = caps.cpus, caps.memory_mb, _BOOT_ARGUMENTS, BLANK_DRIVES
        folder = self._state / "snapshots" / digest(software, guest, machine)
        return build_sealed(folder, lambda draft: self._take(request, draft))

    def discard(self, snapshot: Path) -> None:
        with locked(snapshot.parent):
            remove_tree(snapshot)

    def boot(self, request: GuestRequest, cell: Cell) -> Machine:
        """A cold start, as far as the guest's first answer."""
        assert request.root.drive
        machine = Machine(cell, self._settings.uid, self._settings.answer_seconds, request.check)
        program = guest_program(self._state)
        files = {f"program/{file.relative_to(program)}": file.read_bytes() for file in program.rglob("*.py*")}
        initramfs = (self._kernel / "initramfs").read_bytes() + cpio({**files, "init": _init(request)})
        for name, content in {"initramfs": initramfs, **dict.fromkeys(BLANK_DRIVES, bytes(512))}.items():
            (machine.jail / name).write_bytes(content)
            (machine.jail / name).chmod(0o444)
        machine.give("kernel", self._kernel / "kernel")
        machine.give("root", request.root.drive)
        cpus = min(request.caps.cpus, len(os.sched_getaffinity(0)), 32)
        machine.call(
            "PUT", "/machine-config", vcpu_count=cpus, mem_size_mib=request.caps.memory_mb + KERNEL_MB
        )
        machine.call(
            "PUT",
            "/boot-source",
            kernel_image_path="kernel",
            initrd_path="initramfs",
            boot_args=_BOOT_ARGUMENTS,
        )
        for name in "root", *BLANK_DRIVES:
            machine.call(
                "PUT",
                f"/drives/{name}",
                drive_id=name,
                path_on_host=name,
                is_root_device=False,
                is_read_only=True,
            )
        machine.call("PUT", "/vsock", guest_cid=3, uds_path=VSOCK)
        machine.call("PUT", "/actions", action_type="InstanceStart")
        machine.reach_guest(self._settings.probe_seconds).close()
        return machine

    def _take(self, request: GuestRequest, draft: Path) -> None:
        for old in draft.parent.iterdir():
            if time.time() - old.stat().st_mtime > _UNUSED_SECONDS:
                remove_tree(old)
        with closing(Cell(self._state / "live")) as cell:
            machine = self.boot(request, cell)
            machine.call("PATCH", "/vm", state="Paused")
            machine.call("PUT", "/snapshot/create", snapshot_path="state", mem_file_path="memory")
            for name in "state", "memory":
                (machine.jail / name).rename(draft / name)
                os.chown(draft / name, 0, 0)  # or a later VM with this one's uid could rewrite it
                (draft / name).chmod(0o444)
            (machine.jail / "root").rename(draft / "root")  # so that an image on another disk is copied once
        try:
            run_tool(
                [find_tool("fallocate", "install the util-linux package"), "--dig-holes", draft / "memory"]
            )
        except Unavailable:  # this file system has no holes; the snapshot is only larger
            return


def _init(request: GuestRequest) -> bytes:
    script = Path(__file__).with_name("init.sh").read_text()
    return script.replace('/new "$@"', f"/new {shlex.join(request.root.guest_command('vm'))}").encode()


def _processor() -> list[str]:
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return re.findall(r"^(?:model|stepping|microcode|flags|Features|CPU part).*", first, re.MULTILINE)
