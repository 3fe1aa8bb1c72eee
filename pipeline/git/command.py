"""Runs git on the host with nothing inherited: no user configuration, hook, filter or credential helper."""

import errno
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pipeline.errors import FixboxError, TryLater

TIMEOUT_SECONDS = 30 * 60

_PROXIES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
_INHERITED = ("PATH", "TMPDIR", *_PROXIES, *(name.upper() for name in _PROXIES))
_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.protectHFS": "true",
    "core.protectNTFS": "true",
    # Trees and commits that no ref names yet belong to runs in progress.
    "gc.auto": "0",
    "maintenance.auto": "false",
    "pack.useBitmaps": "false",  # we write none, and fsck would miss a damaged one
}

_NO_SPACE = re.compile(rb"(: No space left on device|Out of diskspace|: (Disk quota exceeded))\s*$", re.M)


class GitFailed(FixboxError):
    def __init__(self, command: str, stderr: bytes) -> None:
        self.said = one_line(stderr)
        super().__init__(f"git {command} failed: {self.said}")


def one_line(output: bytes) -> str:
    lines = (line.strip() for line in output.decode(errors="replace").splitlines())
    kept = [line.removeprefix("fatal: ").removeprefix("error: ").rstrip(".") for line in lines if line]
    text = "; ".join(line for line in kept if not line.startswith("hint:"))
    return "".join(char for char in text[:600] if char.isprintable())


def run_git(
    git_dir: Path,
    args: Sequence[str],
    *,
    stdin: bytes = b"",
    config: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
    ok: Sequence[int] | None = (0,),
    check: Callable[[], None] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """`ok` lists the statuses that are no failure (None: all). `check` may raise to stop git.

    A full disk raises `OSError` whatever `ok` says, as any other write would.
    """
    try:
        process = subprocess.Popen(
            ["git", *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd="/",
            env={**_environment(config or {}), "GIT_DIR": str(git_dir), **(env or {})},
            umask=0o022,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise FixboxError("git is not on PATH; install git 2.38 or later.") from None
    with process:
        try:
            stdout, stderr = _wait(process, args[0], stdin, check)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode:
        raise_if_full(git_dir, re.sub(rb"(?m)^remote: .*", b"", stderr))
    if ok is not None and process.returncode not in ok:
        raise GitFailed(args[0], stderr)
    return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)


def raise_if_full(folder: Path, stderr: bytes) -> None:
    said = _NO_SPACE.search(stderr)
    # git does not always pass on why a write failed.
    if said or (b"writ" in stderr and folder.is_dir() and shutil.disk_usage(folder).free < 2**20):
        number = errno.EDQUOT if said and said[2] else errno.ENOSPC
        raise OSError(number, os.strerror(number), str(folder))


def _wait(
    process: subprocess.Popen[bytes], command: str, stdin: bytes, check: Callable[[], None] | None
) -> tuple[bytes, bytes]:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    # `communicate` cannot resume writing after a timeout, so a command with input is not polled.
    interval = 0.2 if check and not stdin else TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(stdin or None, timeout=interval)
        if check:
            check()
    raise TryLater(f"git {command} did not finish in {TIMEOUT_SECONDS // 60} minutes.")


def _environment(config: Mapping[str, str]) -> dict[str, str]:
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    env |= {
        "LC_ALL": "C",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_ALLOW_PROTOCOL": "file:http:https",
    }
    # Given this way, a credential is in neither argv nor a file.
    settings = _CONFIG | dict(config)
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env | {"GIT_CONFIG_COUNT": str(len(settings))}
