"""Restores a microVM for each sandbox."""

import os
import platform
import re
import socket
import time
from pathlib import Path
from typing import NamedTuple

from pipeline.config.sandbox import SandboxSettings
from pipeline.sandbox.backend import Guest, GuestRequest
from pipeline.sandbox.cell import Cell
from pipeline.sandbox.errors import Unavailable
from pipeline.sandbox.firecracker.drives import drive_of
from pipeline.sandbox.firecracker.machine import Machine, find_binaries
from pipeline.sandbox.firecracker.snapshots import BLANK_DRIVES, KERNEL_MB, Snapshots
from pipeline.sandbox.guest.frames import BadFrame
from pipeline.sandbox.guest.scratch import CHECKOUT, LAYER
from pipeline.sandbox.root import TOOLCHAINS

_MONITOR_MB = 128
_MONITOR_TASKS = 64


class _Drive(NamedTuple):
    file: Path
    place: str


class Firecracker:
    needs_image = True
    mend = "use a host with working KVM, prepared by deploy/firecracker/prepare-host"

    def __init__(self, settings: SandboxSettings, state: Path, kernel: Path) -> None:
        if not os.path.exists("/dev/kvm"):
            raise Unavailable("there is no /dev/kvm; use bare metal, or a VM with nested virtualisation.")
        if platform.machine() == "x86_64" and not re.search(
            r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()
        ):
            raise Unavailable(
                "the CPU has neither vmx nor svm; use bare metal, or a VM with nested virtualisation."
            )
        find_binaries()
        if os.geteuid() != 0:
            raise Unavailable(
                "the jailer needs root; run the worker as root, as deploy/firecracker sets it up."
            )
        self._settings = settings
        self._state = state
        self._kernel = kernel
        self.snapshots = Snapshots(settings, state, kernel)

    def launch(self, request: GuestRequest, cell: Cell) -> Guest:
        if request.root.drive is None or not self._kernel.exists():
            raise Unavailable("the image was built without Firecracker's parts; run `fixbox image build`.")
        folders = {CHECKOUT: request.checkout, LAYER: request.layer}
        folders |= {f"{TOOLCHAINS}/{name}": folder for name, folder in request.toolchains.items()}
        drives = {
            name: _Drive(drive_of(folder, self._state), place)
            for name, (place, folder) in zip(BLANK_DRIVES, folders.items(), strict=False)
            if folder
        }
        snapshot = self.snapshots.get(request)
        try:
            stream = self._restore(request, cell, snapshot, drives)
        except (Unavailable, FileNotFoundError):
            self.snapshots.discard(snapshot)
            cell.renew()
            stream = self._restore(request, cell, self.snapshots.get(request), drives)
        beneath = f", within cgroup v{cell.cgroup.version}" if cell.cgroup else ""
        return Guest(stream, kernel="own", unshare=(), held_by=f"the microVM's size{beneath}")

    def _restore(
        self, request: GuestRequest, cell: Cell, snapshot: Path, drives: dict[str, _Drive]
    ) -> socket.socket:
        seconds = self._settings.answer_seconds
        cell.limit(request.caps, extra_mb=KERNEL_MB + _MONITOR_MB, tasks=_MONITOR_TASKS)
        machine = Machine(cell, self._settings.uid, seconds, request.check)
        files = {name: snapshot / name for name in ("root", "state", "memory")}
        files |= {f"{name}.drive": drive.file for name, drive in drives.items()}
        for name, file in files.items():
            machine.give(name, file)
        for name in BLANK_DRIVES:
            (machine.jail / name).write_bytes(bytes(512))
            (machine.jail / name).chmod(0o444)
        # Firecracker maps this file privately: what a run writes to memory reaches no file.
        memory = {"backend_type": "File", "backend_path": "memory"}
        machine.call("PUT", "/snapshot/load", snapshot_path="state", mem_backend=memory, resume_vm=True)
        for name in drives:
            machine.call("PATCH", f"/drives/{name}", drive_id=name, path_on_host=f"{name}.drive")
        stream = machine.reach_guest(seconds)
        mounts = [
            (f"/dev/vd{chr(ord('b') + BLANK_DRIVES.index(name))}", drive.file.stat().st_size, drive.place)
            for name, drive in drives.items()
        ]
        try:
            machine.ask(stream, "wake", os.urandom(64), seconds=seconds, now=time.time_ns(), drives=mounts)
        except (EOFError, TimeoutError, BadFrame):
            stream.close()
            raise Unavailable(f"the restored microVM did not wake ({cell.last_words()}).") from None
        return stream
