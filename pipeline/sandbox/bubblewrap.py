"""bubblewrap: namespaces on the host's kernel. Needs no image, no daemon and no privilege."""

import subprocess
from functools import cached_property
from pathlib import Path

from pipeline.config.sandbox import SandboxSettings
from pipeline.sandbox.backend import Guest, GuestRequest, host_mounts, sandbox_owner
from pipeline.sandbox.cell import Cell
from pipeline.sandbox.guest.confine import USER
from pipeline.sandbox.staging import STAGE, find_bwrap, staged


class Bubblewrap:
    needs_image = False
    mend = (
        "allow unprivileged user namespaces (on Ubuntu 24.04 and later, give bwrap an AppArmor profile "
        "with `userns,` as docs/sandboxes.md shows), on Linux 5.11 or later"
    )

    def __init__(self, settings: SandboxSettings, state: Path) -> None:
        self._settings = settings
        self._state = state
        self._bwrap = find_bwrap()

    @cached_property
    def _no_nesting(self) -> list[str]:
        """Before 0.8 there is no such option, and the guest's seccomp filter alone forbids nesting."""
        usage = subprocess.run([self._bwrap, "--help"], capture_output=True, timeout=30).stdout
        return ["--disable-userns"] if b"--disable-userns" in usage else []

    def launch(self, request: GuestRequest, cell: Cell) -> Guest:
        owner = sandbox_owner(self._settings)
        cgroup = cell.limit(request.caps, tasks=request.caps.processes)
        mounts = [(str(request.root.folder), "/"), *host_mounts(request, self._state, owner)]
        prefix = []
        if owner is not None:
            prefix, mounts = staged(mounts, owner), [(STAGE, "/")]
        command = [
            *prefix,
            *(self._bwrap, "--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "fixbox"),
            *("--unshare-all", "--unshare-user", *self._no_nesting, "--uid", str(USER), "--gid", str(USER)),
            *("--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_DAC_OVERRIDE"),
            *(word for source, place in mounts for word in ("--ro-bind", source, place)),
            *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--remount-ro", "/dev"),
            *request.root.guest_command(),
        ]
        return Guest(
            cell.spawn_connected(command),
            kernel="shared",
            unshare=("mount",),
            held_by=f"cgroup v{cgroup.version}" if cgroup else "rlimits",
            limit_memory=cgroup is None,
            limit_cpus=cgroup is None,
            watch=cgroup is None,
            owner=owner,
        )
