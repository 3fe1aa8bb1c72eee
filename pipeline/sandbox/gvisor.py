"""gVisor: system calls go to a kernel written in Go, itself unprivileged and with no network."""

import json
import os
import random
import subprocess
from functools import cached_property
from pathlib import Path

from pipeline.config.sandbox import SandboxSettings
from pipeline.sandbox.backend import Guest, GuestRequest, host_mounts, sandbox_owner
from pipeline.sandbox.cell import Cell
from pipeline.sandbox.staging import STAGE, find_bwrap, staged
from pipeline.sandbox.tools import find_tool

_CAPABILITIES = [
    "CAP_SYS_ADMIN",
    "CAP_DAC_OVERRIDE",
    "CAP_SETUID",
    "CAP_SETGID",
    "CAP_SETPCAP",
    "CAP_SETFCAP",
]
_KERNEL_MB = 256


class GVisor:
    needs_image = False
    mend = "check that `runsc --rootless --network=none do true` works, and that user namespaces are allowed"

    def __init__(self, settings: SandboxSettings, state: Path) -> None:
        self._settings = settings
        self._state = state
        self._runsc = find_tool("runsc", "install gVisor (the runsc package)")
        find_bwrap()

    @cached_property
    def _options(self) -> list[str]:
        result = subprocess.run([self._runsc, "flags"], capture_output=True, timeout=30)
        known = result.stdout + result.stderr
        platform = "systrap" if b"systrap" in known else "ptrace"
        return [f"--platform={platform}", *(["--overlay2=none"] if b"-overlay2" in known else [])]

    def launch(self, request: GuestRequest, cell: Cell) -> Guest:
        owner = sandbox_owner(self._settings)
        # Each guest thread takes a few host threads; so the guest counts processes itself.
        cgroup = cell.limit(request.caps, extra_mb=_KERNEL_MB, tasks=4 * request.caps.processes + 256)
        config = cell.folder / "config.json"
        config.write_text(json.dumps(_specification(request)))
        config.chmod(0o644)
        inside = [(str(request.root.folder), "/"), *host_mounts(request, self._state, owner)]
        mounts = [(source, f"/root{place}") for source, place in inside]
        mounts += [(str(config), "/config.json"), *installed_files(self._runsc)]
        command = [
            *([] if cgroup else _pinned(request.caps.cpus)),
            *staged(mounts, owner),
            *(f"{STAGE}/runsc", "--rootless", "--network=none", "--ignore-cgroups", "--root=/tmp/runsc"),
            *(*self._options, "run", f"--bundle={STAGE}", cell.name),
        ]
        return Guest(
            cell.spawn_connected(command),
            kernel="gvisor",
            unshare=("user",),
            held_by=f"cgroup v{cgroup.version}" if cgroup else "the guest's own watch, with no cgroup",
            watch=True,
            limit_cpus=True,
            owner=owner,
        )


def installed_files(runsc: str) -> list[tuple[str, str]]:
    """Each with its place on the stage. Newer releases keep the kernel in a folder beside `runsc`."""
    program = os.path.realpath(runsc)
    # As runsc itself looks: beside the name that it was called by, then beside a link's target.
    folders = (os.path.join(os.path.dirname(path), "gvisor-bin") for path in (runsc, program))
    found = [(os.path.realpath(folder), "/gvisor-bin") for folder in folders if os.path.isdir(folder)]
    return [(program, "/runsc"), *found[:1]]


def _pinned(cpus: int) -> list[str]:
    allowed = list(os.sched_getaffinity(0))
    chosen = ",".join(map(str, random.sample(allowed, min(cpus, len(allowed)))))
    return [find_tool("taskset", "install the util-linux package"), "--cpu-list", chosen]


def _specification(request: GuestRequest) -> dict[str, object]:
    return {
        "ociVersion": "1.0.2",
        "hostname": "fixbox",
        # The stage is mounted read-only already, with flags that a rootless runsc may not change.
        "root": {"path": f"{STAGE}/root"},
        "process": {
            "args": request.root.guest_command(),
            "cwd": "/",
            "user": {"uid": 0, "gid": 0},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), _CAPABILITIES),
            "rlimits": [{"type": "RLIMIT_NOFILE", "soft": (files := request.caps.open_files), "hard": files}],
        },
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}],
        "linux": {"namespaces": [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")]},
    }
