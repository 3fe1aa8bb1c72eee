"""Podman and Docker: a container on the host's kernel, with no network and a read-only root."""

import os
import resource
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pipeline.config.sandbox import SandboxSettings
from pipeline.sandbox.backend import Guest, GuestRequest, host_mounts, sandbox_owner
from pipeline.sandbox.cell import Cell
from pipeline.sandbox.folders import locked
from pipeline.sandbox.root import Root
from pipeline.sandbox.tools import find_tool, run_tool

_OWN_TASKS = 8
# What a client needs to find its engine. None of it enters the container.
_CLIENT_VARIABLES = ("CONTAINER", "DBUS_", "DOCKER_", "HOME", "PATH", "TMPDIR", "USER", "XDG_")


class Containers:
    needs_image = True

    def __init__(self, engine: str, settings: SandboxSettings, state: Path) -> None:
        self.mend = (
            f"check that `{engine} run` works, and put the options it needs in sandbox.container_options "
            "(on Ubuntu 24.04 and later, an AppArmor profile with `userns,` as docs/sandboxes.md shows)"
        )
        self._name = engine
        self._engine = find_tool(engine, f"install {engine}")
        self._settings = settings
        self._state = state
        self._imported: set[str] = set()

    def launch(self, request: GuestRequest, cell: Cell) -> Guest:
        caps, owner = request.caps, sandbox_owner(self._settings)
        image = self._import(request.root)
        user = f"{owner}:{owner}" if owner else f"{os.getuid()}:{os.getgid()}"
        files, tasks = _within(resource.RLIMIT_NOFILE, caps.open_files), caps.processes + _OWN_TASKS
        command = [
            *(self._engine, "run", "--rm", "--interactive", f"--name={cell.name}", "--hostname=fixbox"),
            *("--pull=never", "--log-driver=none", "--network=none", "--read-only", f"--user={user}"),
            # SYS_ADMIN only makes the engine's seccomp profile allow `mount`. The guest's first act is to
            # enter a user namespace, which forfeits it; and no AppArmor profile of an engine allows `mount`.
            *("--cap-drop=ALL", "--cap-add=SYS_ADMIN", *apparmor_options(self._settings.container_options)),
            *("--security-opt=no-new-privileges", f"--cpus={min(caps.cpus, os.cpu_count() or 1)}"),
            *(f"--memory={caps.memory_mb}m", f"--memory-swap={caps.memory_mb}m", f"--pids-limit={tasks}"),
            f"--ulimit=nofile={files}:{files}",
            *self._engine_options(owner),
            *(_mount(source, place) for source, place in host_mounts(request, self._state, owner)),
            *self._settings.container_options,
            image,
            *request.root.guest_command(),
        ]
        at_once = ["--time=0"] if self._name == "podman" else []
        cell.finally_run([self._engine, "rm", "--force", *at_once, cell.name])
        env = {name: value for name, value in os.environ.items() if name.startswith(_CLIENT_VARIABLES)}
        stream = cell.spawn_connected(command, env)
        # An engine may only warn when it cannot make a cgroup, so the guest keeps watch as well.
        return Guest(
            stream,
            "shared",
            ("user", "mount"),
            f"{self._name}'s cgroup",
            limit_cpus=True,
            watch=True,
            owner=owner,
        )

    def _engine_options(self, owner: int | None) -> list[str]:
        if self._name == "docker":
            return []
        # Podman would raise this limit, which it may lack the right to do.
        most = _within(resource.RLIMIT_NPROC, int(Path("/proc/sys/kernel/pid_max").read_text()))
        return [
            *("--read-only-tmpfs=false", "--http-proxy=false", "--no-hosts", "--passwd=false"),
            *("--security-opt=label=disable", f"--ulimit=nproc={most}:{most}"),
            *([] if owner else ["--userns=keep-id"]),
        ]

    def _import(self, root: Root) -> str:
        image = f"localhost/fixbox-guest:{root.id}"
        if image not in self._imported:
            with locked(self._state / "imports"):
                known = subprocess.run(
                    [self._engine, "image", "inspect", image], capture_output=True, timeout=60
                )
                if known.returncode:
                    run_tool([self._engine, "info"], seconds=60)  # a dead engine fails here, quickly
                    with tempfile.NamedTemporaryFile(dir=self._state / "imports", suffix=".tar") as file:
                        with tarfile.open(file.name, "w") as tar:
                            tar.add(root.folder, ".", filter=_owned_by_root)
                        # By a relative name, since Podman takes a path with a colon for a URL.
                        archive = Path(file.name)
                        run_tool([self._engine, "import", archive.name, image], cwd=archive.parent)
            self._imported.add(image)
        return image


def apparmor_options(chosen: Sequence[str]) -> list[str]:
    """None where the operator names a profile: on Ubuntu 24.04, `unconfined` forbids user namespaces."""
    return [] if any("apparmor=" in option for option in chosen) else ["--security-opt=apparmor=unconfined"]


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def _within(kind: int, wanted: int) -> int:
    ceiling = resource.getrlimit(kind)[1]
    return wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)


def _mount(source: str, place: str) -> str:
    quoted = source.replace('"', '""')  # both engines read this option as CSV
    return f'--mount=type=bind,"source={quoted}",target={place},readonly'
