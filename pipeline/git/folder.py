"""A mirror's files: making them, finding damage in them, and throwing away what cannot be trusted."""

import hashlib
import os
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pipeline.git.command import TIMEOUT_SECONDS, run_git
from pipeline.git.locks import locked

SIGNS_OF_DAMAGE = re.compile(
    r"corrupt(?! (binary )?patch)|is empty|\bbad (object|tree|file|config|ref|signature|line|pack|shallow)"
    r"|(unable to|failed to|could not|cannot) (read(?! from remote| Username)|unpack|parse|open|stream"
    r"|resolve ref|lock|create|get object|insert|migrate)|inflate|packfile|(un)?pack-objects|index-pack"
    r"|index file|packed-refs|invalid (object|shallow|sha1)|missing (blob|tree|commit|object)|broken"
    r"|not a git repository|not a tree|did not send all|non-monotonic|wrong index|Not a directory"
    r"|commit-graph|multi-pack-index|unresolved delta|mmap failed|Is a directory",
    re.IGNORECASE,
)
"""Words of git's that are worth a full check. Only `is_damaged` decides."""

_CONFIGS = {
    "sha1": b"[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = true\n",
    "sha256": b"[core]\n\trepositoryformatversion = 1\n\tfilemode = true\n\tbare = true\n"
    b"[extensions]\n\tobjectformat = sha256\n",
}
_HEAD = re.compile(rb"ref: refs/heads/[\w/-]+\n")
_FOLDERS = ("objects", "objects/pack", "refs", "refs/heads", "refs/fetched")
# Old histories hold commits that git would not write today, such as one with a bad time zone.
_HARMLESS = re.compile(rb"(error|warning) in (commit|tree|tag|blob) |notice: ")
_LEFT_BEHIND = re.compile(rb"missing (blob|tree) |broken link from | +to +(blob|tree) ")


class MirrorFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def generation(self) -> bytes | None:
        """Changes whenever objects are taken away, so that whoever counted on them can tell."""
        return self._read("ready")

    @property
    def object_format(self) -> str:
        return "sha256" if (self.path / "sha256").exists() else "sha1"

    @property
    def is_partial(self) -> bool:
        """It has every commit of a partial clone, but files only for those that were asked for."""
        return (self.path / "partial").exists()

    def make(self) -> None:
        if not self._is_a_repository():
            with self.writing():
                pass

    @contextmanager
    def writing(self, check: Callable[[], None] | None = None) -> Iterator[None]:
        """One writer at a time, who finds a repository that git can open."""
        if not self.path.is_dir():
            with suppress(IsADirectoryError):
                self.path.unlink(missing_ok=True)
            self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path / "writing", check):
            if not self._is_a_repository():
                self._lay_out()
            # Whatever git had locked when a worker was killed would block it for ever.
            for stale in (*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")):
                _remove(stale)
            for scratch in (*self.path.glob("index-*"), *self.unfinished_packs()):
                with suppress(FileNotFoundError):
                    if scratch.stat().st_mtime < time.time() - TIMEOUT_SECONDS:
                        _remove(scratch)
            before = self.unfinished_packs()
            try:
                yield
            except OSError:  # they hold the very space that is wanted
                for pack in self.unfinished_packs() - before:
                    _remove(pack)
                raise

    def unfinished_packs(self) -> set[Path]:
        return {*self.path.glob("objects/pack/tmp_*"), *self.path.glob("objects/pack/.tmp-*")}

    def is_damaged(self) -> bool:
        """Reads every object. Call it while `writing`."""
        done = run_git(self.path, ["fsck", "--full", "--no-dangling", "--no-progress"], ok=None)
        lines = [line for line in (done.stdout + done.stderr).splitlines() if not _HARMLESS.match(line)]
        if self.is_partial:
            lines = [line for line in lines if not _LEFT_BEHIND.match(line)]
        return bool(lines) and (done.returncode != 0 or any(line.startswith(b"error") for line in lines))

    def discard(self) -> None:
        """Keeps only the loose objects that match their names, since work under way is among them."""
        self.next_generation()
        for entry in self.path.iterdir():
            if entry.name not in ("writing", "ready", "sha256", "objects") and entry.name[:6] != "index-":
                _remove(entry)
        for folder in self.path.glob("objects/*"):
            if len(folder.name) != 2 or not folder.is_dir():
                _remove(folder)
        for file in self.path.glob("objects/*/*"):
            if not self._is_intact(file):
                _remove(file)
        self._lay_out()

    def empty(self, object_format: str) -> None:
        self.next_generation()
        for name in ("objects", "sha256"):
            _remove(self.path / name)
        if object_format == "sha256":
            (self.path / "sha256").touch()
        self.discard()

    def next_generation(self) -> None:
        self._write("ready", secrets.token_hex(8).encode())

    def _is_a_repository(self) -> bool:
        return (
            self.generation is not None
            and self._read("config") == _CONFIGS[self.object_format]
            and bool(_HEAD.fullmatch(self._read("HEAD") or b""))
            and all((self.path / name).is_dir() for name in _FOLDERS)
        )

    def _lay_out(self) -> None:
        whole = self.generation is not None and (self.path / "objects/pack").is_dir()
        for name in _FOLDERS:
            if not (self.path / name).is_dir():
                _remove(self.path / name)
                (self.path / name).mkdir()
        self._write("config", _CONFIGS[self.object_format])
        if not _HEAD.fullmatch(self._read("HEAD") or b""):
            self._write("HEAD", b"ref: refs/heads/unborn\n")
        if not whole:
            self.next_generation()

    def _is_intact(self, file: Path) -> bool:
        digest, inflating = hashlib.new(self.object_format), zlib.decompressobj()
        try:
            with file.open("rb") as stream:
                while chunk := stream.read(2**14):
                    digest.update(inflating.decompress(chunk))
        except (OSError, zlib.error):
            return False
        whole = inflating.eof and not inflating.unused_data
        return whole and digest.hexdigest() == file.parent.name + file.name

    def _read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError):
            return None

    def _write(self, name: str, content: bytes) -> None:
        file, draft = self.path / name, self.path / f"{name}.lock"
        _remove(draft)
        draft.write_bytes(content)
        if file.is_dir():
            _remove(file)
        os.replace(draft, file)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
