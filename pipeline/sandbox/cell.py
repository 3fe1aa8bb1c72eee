"""All that one sandbox holds on the host: a folder, a process, cgroups, perhaps a container.

The folder is locked while its worker lives and lists the rest, so anyone can clear up after a dead one.
"""

import fcntl
import json
import os
import secrets
import signal
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path

from pipeline.config.sandbox import Caps
from pipeline.sandbox import cgroups
from pipeline.sandbox.errors import printable
from pipeline.sandbox.folders import locked, remove_tree

_LEFTOVERS = "leftovers.json"


class Cell:
    def __init__(self, cells: Path) -> None:
        self._cells = cells
        self._open()

    def _open(self) -> None:
        cells = self._cells
        self.grace = 0.0
        """How long the process gets to end by itself before it is killed."""
        self.name = f"fixbox-{secrets.token_hex(6)}"
        self.folder = cells / self.name
        with locked(cells, fcntl.LOCK_SH):
            self.folder.mkdir(mode=0o700)
            self._lock: int | None = os.open(self.folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.cgroup: cgroups.Cgroup | None = None
        self.process: subprocess.Popen[bytes] | None = None
        self._leftovers: dict[str, list[str]] = {"cgroups": [], "command": []}
        self._keeper: threading.Thread | None = None
        self._said = b""
        self.held = ExitStack()
        """Released once the process has gone."""

    def renew(self) -> None:
        """Drops everything, for a second try."""
        self.close()
        self._open()

    def limit(self, caps: Caps, *, extra_mb: int = 0, tasks: int) -> cgroups.Cgroup | None:
        """Puts what `spawn` starts under these caps, where a cgroup can be made."""
        cgroup = cgroups.plan(self.name)
        if cgroup is not None:
            self._note("cgroups", [str(folder) for folder in cgroup.folders])
            if cgroup.create(cpus=caps.cpus, memory=(caps.memory_mb + extra_mb) << 20, tasks=tasks):
                self.cgroup = cgroup
        return self.cgroup

    def finally_run(self, command: Sequence[str]) -> None:
        self._note("command", list(command))

    def spawn(
        self,
        command: Sequence[str],
        *,
        stream: socket.socket | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Without a `stream` for it, standard output joins standard error among the last words."""
        started: Future[subprocess.Popen[bytes]] = Future()
        reader, writer = os.pipe()

        def keep() -> None:
            # A parent-death signal fires when the parent *thread* ends, so this one outlasts the process.
            with open(reader, "rb", buffering=0) as errors:
                try:
                    process = subprocess.Popen(
                        [*(self.cgroup.joining() if self.cgroup else ()), *command],
                        stdin=stream.fileno() if stream else subprocess.DEVNULL,
                        stdout=stream.fileno() if stream else writer,
                        stderr=writer,
                        env=env or {},
                        cwd="/",
                        start_new_session=True,
                    )
                except BaseException as error:
                    started.set_exception(error)
                    return
                finally:
                    os.close(writer)
                self.process = process
                started.set_result(process)
                while data := errors.read(4096):
                    self._said = (self._said + data)[-4096:]
                process.wait()

        self._keeper = threading.Thread(target=keep, name=self.name, daemon=True)
        self._keeper.start()
        started.result()

    def spawn_connected(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> socket.socket:
        self.grace = 0.5  # a guest ends when its stream closes
        ours, theirs = socket.socketpair()
        with theirs:
            self.spawn(command, stream=theirs, env=env)
        return ours

    def cap_hit(self) -> str | None:
        """The cap whose counter rose since the last call."""
        return self.cgroup.cap_hit() if self.cgroup else None

    def last_words(self) -> str:
        return printable(self._said.decode(errors="replace"))

    def close(self) -> None:
        if self._lock is None:
            return
        if self.process is not None and self._keeper is not None:
            self._keeper.join(self.grace)
            if self.process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(self.process.pid, signal.SIGKILL)
            self._keeper.join(10)
        if self.cgroup:
            self.cgroup.close()
        _clear(self.folder)
        self.held.close()
        os.close(self._lock)
        self._lock = None

    def _note(self, kind: str, items: list[str]) -> None:
        self._leftovers[kind] = items
        (self.folder / _LEFTOVERS).write_text(json.dumps(self._leftovers))


def _clear(folder: Path) -> None:
    """The folder stays if something that it lists does, so that a later sweep tries again."""
    leftovers = _listed(folder)
    if leftovers["command"]:
        try:
            subprocess.run(leftovers["command"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        except subprocess.TimeoutExpired:
            return
        except OSError:  # the engine was uninstalled
            pass
    removed = [cgroups.remove(Path(path)) for path in leftovers["cgroups"]]
    if all(removed):
        remove_tree(folder)


def _listed(folder: Path) -> dict[str, list[str]]:
    """All that is listed bears the cell's name, so a garbled list cannot point at anything else."""
    with suppress(OSError, ValueError):
        match json.loads((folder / _LEFTOVERS).read_text()):
            case {"cgroups": list(paths), "command": list(command)}:
                return {
                    "cgroups": [path for path in map(str, paths) if Path(path).name == folder.name],
                    "command": list(map(str, command)) if folder.name in str(command) else [],
                }
    planned = cgroups.plan(folder.name) if (folder / _LEFTOVERS).exists() else None
    return {"cgroups": [str(path) for path in planned.folders] if planned else [], "command": []}


def clear_abandoned(cells: Path) -> None:
    with locked(cells):
        folders = list(cells.iterdir())
    for folder in folders:
        with suppress(BlockingIOError, FileNotFoundError):
            fd = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _clear(folder)
            finally:
                os.close(fd)
