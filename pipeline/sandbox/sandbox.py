"""One running sandbox, whatever its backend."""

import errno
import json
import os
import posixpath
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pipeline.errors import UsageError
from pipeline.sandbox.backend import Guest, GuestRequest
from pipeline.sandbox.caps import cap_sentence, suspected_cap
from pipeline.sandbox.cell import Cell
from pipeline.sandbox.channel import Channel
from pipeline.sandbox.destructive import refusal
from pipeline.sandbox.errors import GuestError, SandboxLost, printable
from pipeline.sandbox.folders import remove_tree
from pipeline.sandbox.guest.frames import CHUNK, MAX_DATA, MAX_HEADER, BadFrame, Frame
from pipeline.sandbox.guest.scratch import SCRATCH
from pipeline.sandbox.layer import LayerWriter
from pipeline.sandbox.output import Output

ENVIRONMENT = {
    "CI": "true",
    "DEBIAN_FRONTEND": "noninteractive",
    "GIT_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "HOME": "/env/home",
    "LANG": "C.UTF-8",
    "LOGNAME": "fixbox",
    "PAGER": "cat",
    "SHELL": "/bin/bash",
    # Libraries turn line editing off on a dumb terminal, and their tests then fail.
    "TERM": "xterm",
    "USER": "fixbox",
}


@dataclass(frozen=True)
class CommandResult:
    status: int
    output: str
    seconds: float
    cap: str | None = None
    """A sentence naming the cap that was hit, and its setting."""


def _unexpected(_: Frame) -> None:
    raise BadFrame("a frame that nobody asked for")


class Sandbox:
    """Whatever interrupts an exchange with the guest, `check` included, also closes the sandbox."""

    def __init__(self, guest: Guest, cell: Cell, request: GuestRequest, answer_seconds: float) -> None:
        self.path = request.root.path
        self.caps = request.caps
        self.held_by = guest.held_by
        self._variables = {**ENVIRONMENT, **dict(request.root.variables), "PATH": self.path}
        self._owner = guest.owner
        self._cell = cell
        self.answer_seconds = answer_seconds
        self._channel = Channel(guest.stream, request.check)
        self._lock = threading.RLock()
        self._closed = False
        self._ask(
            "start",
            kernel=guest.kernel,
            unshare=guest.unshare,
            checkout=request.checkout is not None,
            layer=request.layer is not None,
            cpus=self.caps.cpus,
            memory=self.caps.memory_mb << 20,
            scratch=self.caps.scratch_mb << 20,
            processes=self.caps.processes,
            open_files=self.caps.open_files,
            limit_memory=guest.limit_memory,
            limit_cpus=guest.limit_cpus,
            watch=guest.watch,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._channel.close()
                self._cell.close()

    def run(
        self,
        command: str,
        *,
        timeout: float | None = None,
        cwd: str = "/workspace",
        env: Mapping[str, str] | None = None,
        output_limit: int = 30_000,
        on_output: Callable[[Literal["stdout", "stderr"], bytes], None] | None = None,
    ) -> CommandResult:
        """Runs `bash -c command`. What it leaves in the background lives until a reset."""
        started = time.monotonic()
        seconds = self.caps.command_seconds if timeout is None else timeout
        output = Output(output_limit)

        def collect(stream: Literal["stdout", "stderr"], data: bytes) -> None:
            output.add(data)
            if on_output:
                on_output(stream, data)

        def on_frame(frame: Frame) -> None:
            if frame.op not in ("stdout", "stderr"):
                _unexpected(frame)
            collect("stdout" if frame.op == "stdout" else "stderr", frame.data)

        cap: str | None = None
        try:
            done = self._ask(
                "run",
                _script(command),
                on_frame,
                allow=seconds,
                expect=lambda done: (done.number("status"), done.text("cap")),
                seconds=seconds,
                streams=["stdout", "stderr"] if on_output else ["stdout"],
                **self._place(cwd, env),
            )
            status, cap = min(done.number("status"), 255), done.text("cap")
        except GuestError as error:
            collect("stderr", f"fixbox: {error}\n".encode())
            status = 126
        text = output.text()
        counted = self._cell.cap_hit()
        cap = cap or counted or (suspected_cap(text) if status else None)
        return CommandResult(status, text, time.monotonic() - started, cap_sentence(cap, self.caps, seconds))

    def start_service(
        self, command: str, *, cwd: str = "/workspace", env: Mapping[str, str] | None = None
    ) -> None:
        """Its output is dropped unless the command redirects it."""
        self._ask("service", _script(command), **self._place(cwd, env))

    def read(self, path: str, *, limit: int) -> bytes | None:
        """The first `limit` bytes, or None unless `path` is a regular file."""
        content = bytearray()

        def on_frame(frame: Frame) -> None:
            if frame.op != "data" or len(content) + len(frame.data) > limit:
                _unexpected(frame)
            content.extend(frame.data)

        done = self._ask("read", b"", on_frame, allow=limit / CHUNK / 10, path=_absolute(path), limit=limit)
        return bytes(content) if done.fields.get("found") else None

    def write(self, path: str, data: bytes, *, executable: bool = False) -> None:
        """Makes missing folders, and replaces a link rather than following it."""
        mode = 0o755 if executable else 0o644
        with self._lock:
            for at in range(0, len(data) or 1, CHUNK):
                self._ask("write", data[at : at + CHUNK], path=_absolute(path), mode=mode, first=at == 0)

    def reset(self) -> None:
        """Ends every process, services included, and drops every write."""
        self._ask("reset")

    @contextmanager
    def forward(self, unix_socket: Path) -> Iterator[int]:
        """Bytes move only while the host is waiting on a command."""
        port = self._ask("listen", expect=lambda done: done.number("port")).number("port")
        self._channel.forward_to(unix_socket)
        try:
            yield port
        finally:
            self._channel.forward_to(None)
            if not self._closed:
                self._ask("unlisten")

    def export_layer(self, workspace_paths: Sequence[str], dest: Path) -> None:
        """Ends every process, then fills `dest`, which must be new or empty. A failure removes it."""
        paths = [posixpath.normpath(path) for path in workspace_paths]
        paths = [path for path in paths if path.split("/")[0] not in ("", ".", "..", ".git")]
        listing = f"{SCRATCH}/export"
        self.write(listing, b"\0".join(map(os.fsencode, paths)))
        dest.mkdir(parents=True, exist_ok=True)
        writer = LayerWriter(dest, self.caps.scratch_mb, self._owner)
        try:
            with closing(writer):
                self._ask("export", b"", writer.add, allow=self.caps.test_seconds, listing=listing)
        except BaseException:
            remove_tree(dest)
            raise
        if self._owner is not None:
            os.chown(dest, self._owner, self._owner)

    def _place(self, cwd: str, env: Mapping[str, str] | None) -> dict[str, Any]:
        variables = {**self._variables, **(env or {})}
        if env and any(not name or "=" in name or "\0" in name + value for name, value in env.items()):
            raise UsageError("An environment variable's name is empty or holds '=', or it holds NUL.")
        if env and len(json.dumps(variables)) > MAX_HEADER // 2:
            raise GuestError("Refused: a command's variables must come to less than 128 KiB.")
        return {"cwd": _absolute(cwd), "env": variables}

    def _ask(
        self,
        op: str,
        data: bytes = b"",
        on_frame: Callable[[Frame], None] = _unexpected,
        *,
        allow: float = 0,
        expect: Callable[[Frame], object] = bool,
        **fields: Any,
    ) -> Frame:
        """One exchange. The guest has `allow` seconds for the work; `expect` validates its last frame."""
        with self._lock:
            if self._closed:
                raise SandboxLost("The sandbox is closed; start another.")
            try:
                self._channel.send(op, data, **fields)
                deadline = time.monotonic() + allow + self.answer_seconds
                while (frame := self._channel.receive(deadline)).op not in ("done", "failed"):
                    on_frame(frame)
                if frame.op == "done":
                    expect(frame)
                    return frame
                reason, code = printable(frame.text("reason")), frame.number("errno")
            except (EOFError, TimeoutError, BadFrame) as error:
                raise self._lost(error) from None
            except BaseException:
                self.close()
                raise
        where = printable(fields.get("path") or fields.get("cwd") or "")
        cap = cap_sentence({errno.ENOSPC: "scratch", errno.EAGAIN: "processes"}.get(code), self.caps)
        raise GuestError(
            f"The sandbox failed to {op}{where and f' at {where}'}: {reason}. {cap or ''}".strip()
        )

    def _lost(self, error: Exception) -> SandboxLost:
        out_of_memory = self._cell.cap_hit() == "memory"
        self.close()
        if isinstance(error, BadFrame):
            return SandboxLost(f"The sandbox sent {error} and was destroyed; check the code that it ran.")
        if isinstance(error, TimeoutError):
            return SandboxLost(
                "The sandbox stopped answering and was destroyed; "
                "on a slow machine, raise sandbox.answer_seconds."
            )
        if out_of_memory:
            return SandboxLost(
                f"The sandbox died at its cap of {self.caps.memory_mb} MiB of memory; raise caps.memory_mb."
            )
        said = self._cell.last_words()
        return SandboxLost(f"The sandbox died{said and f' ({said})'}; `fixbox doctor` can check it.")


def _script(command: str) -> bytes:
    try:
        script = command.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        script = command.encode(errors="replace")
    if len(script) > MAX_DATA or b"\0" in script:
        raise GuestError("Refused: a command must be under 1 MiB and hold no NUL.")
    if reason := refusal(command):
        raise GuestError(f"Refused: this command would {reason}.")
    return script


def _absolute(path: str) -> str:
    if "\0" in path or len(path) > 4096:
        raise GuestError("A path must be under 4,096 characters and hold no NUL.")
    return posixpath.join("/workspace", path)
