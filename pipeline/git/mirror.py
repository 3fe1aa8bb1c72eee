"""The host's bare copy of a repository. It has no work tree, so nothing in it can ever run."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from pipeline.errors import FixboxError, UsageError
from pipeline.git.command import TIMEOUT_SECONDS, GitFailed, one_line, run_git
from pipeline.git.locks import locked
from pipeline.git.patches import (
    MAX_PATCH_BYTES,
    BadPatch,
    FileChange,
    digest_of,
    parse_changes,
    swaps_file_and_folder,
)
from pipeline.git.remote import BranchMoved, MissingRef, PushRefused, Remote

__all__ = [
    "BadPatch",
    "BranchMoved",
    "FileChange",
    "Identity",
    "MergedTree",
    "Mirror",
    "MissingRef",
    "PushRefused",
    "Remote",
    "TreeEntry",
]

LINK, SUBMODULE = "120000", "160000"
_SHA = re.compile(r"[0-9a-f]{40}")
_BAD_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-+/]|(^|/)\.|\.lock(/|$)|[/.]$|^$")
_MAX_PACKS = 50
_FETCH = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_OBJECTS_PER_FETCH = 5000


@dataclass(frozen=True)
class Identity:
    name: str
    email: str


@dataclass(frozen=True)
class MergedTree:
    tree: str
    conflicts: list[str]


class TreeEntry(NamedTuple):
    mode: str
    sha: str
    size: int


class Mirror:
    """Safe across threads and processes. A `rev` is a commit or a tree."""

    def __init__(self, path: Path, *, ca_bundle: Path | None = None) -> None:
        self.path = path.absolute()
        self.ca_bundle = ca_bundle
        if not (self.path / "ready").exists():
            self.path.mkdir(parents=True, exist_ok=True)
            with self._writing():
                self.git("init", "--quiet", "--bare", "--template=", "--initial-branch=unborn")
                (self.path / "ready").touch()

    def git(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        return run_git(self.path, args, stdin=stdin, env=env).stdout

    def fetch(
        self, remote: Remote, ref: str, *, check: Callable[[], None] | None = None, depth: int | None = None
    ) -> str:
        """The commit that a full ref name (or HEAD, or a sha) stands for on the remote, now held here."""
        if _SHA.fullmatch(ref) and self._is_complete(ref):
            return ref
        kept = "refs/fetched/" + hashlib.sha256(os.fsencode(f"{remote.address} {ref}")).hexdigest()[:32]
        options = [*_FETCH, f"--depth={depth}" if depth else "--update-shallow"]
        with self._writing(check):
            self.ask(remote, "fetch", options, f"+{valid_ref(ref)}:{kept}", check=check)
            if len(list(self.path.glob("objects/pack/*.pack"))) > _MAX_PACKS:
                self.git("repack", "-a", "-d", "--keep-unreachable", "--no-write-bitmap-index", "--quiet")
            return self._text("rev-parse", "--verify", f"{kept}^{{commit}}")

    def fetch_objects(self, remote: Remote, shas: Sequence[str], *, check: Callable[[], None]) -> None:
        """Fetches objects that no ref here will name."""
        with self._writing(check):
            for start in range(0, len(shas), _OBJECTS_PER_FETCH):
                self.ask(remote, "fetch", _FETCH, *shas[start : start + _OBJECTS_PER_FETCH], check=check)

    def remote_head(self, remote: Remote, branch: str) -> str | None:
        ref = f"refs/heads/{valid_ref(branch)}"
        listing = os.fsdecode(self.ask(remote, "ls-remote", ["--heads"], ref))
        heads = (line.split("\t") for line in listing.split("\n") if line)
        return next((sha for sha, name in heads if name == ref), None)

    def ask(
        self,
        remote: Remote,
        command: str,
        options: Sequence[str],
        *refs: str,
        check: Callable[[], None] | None = None,
    ) -> bytes:
        """Runs a command that reads from the remote, and returns what it prints."""
        done = self._call(remote, command, options, *refs, check=check)
        if done.returncode:
            raise remote.failure(one_line(done.stderr))
        return done.stdout

    def push(self, remote: Remote, commit: str, branch: str, *, expected: str | None) -> None:
        """Moves `branch` to `commit` only if it is at `expected` (None: only if it does not exist)."""
        ref = f"refs/heads/{valid_ref(branch)}"
        options = ["--porcelain", "--no-verify", f"--force-with-lease={ref}:{expected or ''}"]
        done = self._call(remote, "push", options, f"{valid_ref(commit)}:{ref}")
        if done.returncode == 0:
            return
        rejections = [line.split(b"\t")[-1] for line in done.stdout.splitlines() if line.startswith(b"!")]
        failure = remote.failure(one_line(b"\n".join([*rejections, done.stderr])), pushing=True)
        try:
            # The push may have landed although its answer was lost, or have lost a race.
            now = self.remote_head(remote, branch)
        except FixboxError:
            raise failure from None
        if now == commit:
            return
        if now != expected:
            where = f"is now at {now[:7]}" if now else "was deleted"
            raise BranchMoved(f"The branch {branch} {where}, so nothing was pushed.")
        raise failure

    def has(self, sha: str) -> bool:
        return run_git(self.path, ["cat-file", "-e", _rev(sha)], ok=None).returncode == 0

    def tree(self, rev: str) -> str:
        return self._text("rev-parse", "--verify", f"{_rev(rev)}^{{tree}}")

    def entries(self, rev: str) -> dict[str, TreeEntry]:
        """Every file, link and submodule, by path."""
        entries = {}
        for record in _fields(self.git("ls-tree", "-r", "-z", "--long", _rev(rev))):
            facts, path = record.split("\t", 1)
            mode, _, sha, size = facts.split()
            entries[path] = TreeEntry(mode, sha, int(size) if size.isdigit() else 0)
        return entries

    def files(self, rev: str) -> list[str]:
        return _fields(self.git("ls-tree", "-r", "-z", "--name-only", _rev(rev)))

    def read(self, rev: str, path: str, *, follow_links: bool = False) -> bytes | None:
        """A file's bytes (a link's target), or None if `rev` has no file there. No link leaves the tree."""
        if follow_links:
            asked = f"{_rev(rev)}:{path}\n".encode()
            found = self.git("cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=asked)
            return found[len(b"blob\n") : -1] if found.startswith(b"blob\n") else None
        done = run_git(self.path, ["cat-file", "blob", f"{_rev(rev)}:{path}"], ok=None)
        if done.returncode:
            self.tree(rev)  # A missing commit must not pass for a missing file.
            return None
        return done.stdout

    def blobs(self, shas: Sequence[str]) -> list[bytes]:
        """The contents of many blobs, for the price of one process."""
        if not shas:
            return []
        output = self.git("cat-file", "--batch=%(objectsize)", stdin="\n".join(shas).encode() + b"\n")
        contents, position = [], 0
        for _ in shas:
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start])
            contents.append(output[start:end])
            position = end + 1
        return contents

    def merge_base(self, a: str, b: str) -> str | None:
        return run_git(self.path, ["merge-base", _rev(a), _rev(b)], ok=(0, 1)).stdout.decode().strip() or None

    def is_ancestor(self, a: str, b: str) -> bool:
        return not run_git(self.path, ["merge-base", "--is-ancestor", _rev(a), _rev(b)], ok=(0, 1)).returncode

    def is_on_first_parents(self, commit: str, tip: str) -> bool:
        """Whether a branch at `tip` has itself stood at `commit`, rather than merged it."""
        line = self._text("rev-list", "--first-parent", _rev(tip), "--not", f"{_rev(commit)}^@")
        return commit in line.split()

    def apply(self, base: str, patch: bytes) -> str:
        """The tree that an untrusted patch makes of `base`."""
        if len(patch) > MAX_PATCH_BYTES:
            raise BadPatch(f"The patch is over {MAX_PATCH_BYTES >> 20} MB; leave generated files out of it.")
        if not patch.strip():
            return self.tree(base)
        with self.index(base) as env:
            try:
                # The limit stops a small binary patch that inflates to gigabytes.
                limited = env | {"GIT_ALLOC_LIMIT": "256m"}
                self.git("apply", "--cached", "--whitespace=nowarn", stdin=patch, env=limited)
                return self.git("write-tree", env=env).decode().strip()
            except GitFailed as error:
                raise BadPatch(f"The patch does not apply to {base[:7]}: {error.said}.") from None

    def diff(self, old: str, new: str) -> bytes:
        options = ("--patch", "--binary", "--full-index")
        patch = self._compare(old, new, *options)
        if b"\nrename from " in patch and swaps_file_and_folder(self.changed_entries(old, new)):
            # git cannot always apply its own rename there.
            return self._compare(old, new, *options, "--no-renames")
        return patch

    def changes(self, old: str, new: str) -> list[FileChange]:
        return parse_changes(self._compare(old, new, "-z", "--raw", "--numstat"))

    def changed_entries(self, old: str, new: str) -> dict[str, TreeEntry | None]:
        """Each path that differs, as `new` has it (None: deleted). Sizes are not looked up."""
        fields = _fields(self.git("diff-tree", "-r", "-z", "--raw", "--no-renames", _rev(old), _rev(new)))
        changed = {}
        for record, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, sha, letter = record.split(" ")
            changed[path] = None if letter == "D" else TreeEntry(mode, sha, 0)
        return changed

    def digest(self, old: str, new: str) -> str:
        """Equal after a rebase with identical changed lines; differs with any changed byte, path or mode."""
        return digest_of(self._compare(old, new, "--patch", "--unified=0", "--full-index"))

    def mix(self, old: str, new: str, paths: Iterable[str]) -> str:
        """The tree of `old` with just these files as in `new`. For a rename, give both paths."""
        changed = self.changed_entries(old, new)
        return self.with_entries(old, {path: changed[path] for path in paths if path in changed})

    def with_files(self, rev: str, files: Mapping[str, bytes]) -> str:
        """The tree of `rev` with these regular files written. One that was there keeps its mode."""
        entries, written = self.entries(rev), {}
        for path, data in files.items():
            sha = self.git("hash-object", "-w", "--stdin", stdin=data).decode().strip()
            written[path] = TreeEntry(entries[path].mode if path in entries else "100644", sha, len(data))
        return self.with_entries(rev, written)

    def with_entries(self, rev: str, chosen: Mapping[str, TreeEntry | None]) -> str:
        """The tree of `rev` with these files written, or for None, deleted."""
        records = [f"0 {'0' * 40}\t{path}\0" for path, entry in chosen.items() if not entry]
        records += [f"{entry.mode} {entry.sha}\t{path}\0" for path, entry in chosen.items() if entry]
        with self.index(rev) as env:
            self.git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(records)), env=env)
            return self.git("write-tree", env=env).decode().strip()

    def commit(
        self, tree: str, parents: Sequence[str], message: str, author: Identity, when: datetime
    ) -> str:
        """The same arguments give the same commit, so a repeated step pushes nothing new."""
        facts = {"NAME": author.name, "EMAIL": author.email, "DATE": f"@{int(when.timestamp())} +0000"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in facts.items()}
        options = [option for parent in parents for option in ("-p", _rev(parent))]
        text = message.replace("\0", "").rstrip().encode(errors="replace") + b"\n"
        return self.git("commit-tree", *options, _rev(tree), stdin=text, env=env).decode().strip()

    def merge(self, ours: str, theirs: str) -> MergedTree:
        """Merges two commits. Conflict markers stay in the tree."""
        options = ["--write-tree", "-z", "--name-only", "--no-messages"]
        done = run_git(self.path, ["merge-tree", *options, _rev(ours), _rev(theirs)], ok=(0, 1))
        if not done.stdout:
            raise GitFailed("merge-tree", done.stderr)
        tree, *conflicts = _fields(done.stdout)
        return MergedTree(tree, [path for path in conflicts if path])

    def _text(self, *args: str) -> str:
        return self.git(*args).decode().strip()

    def _compare(self, old: str, new: str, *options: str) -> bytes:
        fixed = ["-r", "--find-renames", "--no-ext-diff", "--no-textconv"]
        return self.git("diff-tree", *fixed, *options, _rev(old), _rev(new))

    def _is_complete(self, commit: str) -> bool:
        """A fetch that was cut short can leave a commit without its files."""
        walk = ["rev-list", "--quiet", "--objects", f"{commit}^{{commit}}", "--not", "--all"]
        return run_git(self.path, walk, ok=None).returncode == 0

    def _call(
        self,
        remote: Remote,
        command: str,
        options: Sequence[str],
        *refs: str,
        check: Callable[[], None] | None = None,
    ) -> CompletedProcess[bytes]:
        program = remote.program_option("receive-pack" if command == "push" else "upload-pack")
        args = [command, *options, *program, "--", remote.address, *refs]
        return run_git(self.path, args, config=remote.git_config(self.ca_bundle), ok=None, check=check)

    @contextmanager
    def _writing(self, check: Callable[[], None] | None = None) -> Iterator[None]:
        with locked(self.path / "writing", check):
            # Whatever git had locked when a worker was killed would block it for ever.
            for stale in (*self.path.glob("*.lock"), *self.path.glob("refs/fetched/*.lock")):
                stale.unlink(missing_ok=True)
            for index in self.path.glob("index-*"):
                with suppress(FileNotFoundError):
                    if index.stat().st_mtime < time.time() - TIMEOUT_SECONDS:
                        shutil.rmtree(index)
            yield

    @contextmanager
    def index(self, rev: str) -> Iterator[dict[str, str]]:
        """The variables that give git a temporary index of `rev`, in a folder of its own."""
        with tempfile.TemporaryDirectory(prefix="index-", dir=self.path) as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", _rev(rev), env=env)
            yield env


def valid_ref(name: str) -> str:
    if _BAD_REF.search(name):
        raise UsageError(f"{name!r} is not a valid name for a git branch; see `git help check-ref-format`.")
    return name


def _rev(rev: str) -> str:
    if not rev or rev.startswith("-"):
        raise UsageError(f"{rev!r} names no commit.")
    return rev


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
