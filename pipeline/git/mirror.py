"""The host's bare copy of a repository. It has no work tree, so nothing in it can ever run."""

import hashlib
import logging
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple, TypeVar

from pipeline.errors import FixboxError, Interrupted, TryLater, UsageError
from pipeline.git.command import GitFailed, one_line, raise_if_full, run_git
from pipeline.git.folder import SIGNS_OF_DAMAGE, MirrorFolder
from pipeline.git.names import branch_ref, is_object_id, spelled, valid_ref
from pipeline.git.partial import PartialClone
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
    "valid_ref",
]

log = logging.getLogger(__name__)
T = TypeVar("T")

LINK, SUBMODULE = "120000", "160000"
BRANCH_PREFIX = "branch-"
_OTHER_FORMAT = re.compile(r"mismatched algorithms: client \w+; server (sha1|sha256)")
_PAUSES = (0.5, 1, 2, 4, 4)
_MAX_PACKS = 50
_MOST_RECOVERIES = 3
_FETCH = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_OBJECTS_PER_FETCH = 5000


class MirrorRepaired(Interrupted, TryLater):
    """Objects that a job had made are gone. Done again, it makes them anew from the database."""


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
    """Safe across threads and processes, and mends itself. A `rev` is a commit or a tree."""

    def __init__(self, path: Path, *, ca_bundle: Path | None = None) -> None:
        self.path = path.absolute()
        self.ca_bundle = ca_bundle
        self.folder = MirrorFolder(self.path)
        self.folder.make()
        self._generation = self.folder.generation
        self._fetched: dict[str, tuple[Remote, int | None]] = {}
        self._recoveries = 0

    def git(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        return self.run(args, stdin=stdin, env=env).stdout

    def run(
        self,
        args: Sequence[str],
        *,
        stdin: bytes = b"",
        env: dict[str, str] | None = None,
        ok: Sequence[int] | None = (0,),
    ) -> CompletedProcess[bytes]:
        """As `run_git`. If damage is what failed it, the mirror is mended and it runs again."""

        def looks_wrong(done: CompletedProcess[bytes]) -> bool:
            failed = ok is not None and done.returncode not in ok
            return failed or bool(SIGNS_OF_DAMAGE.search(done.stderr.decode(errors="replace")))

        done = run_git(self.path, args, stdin=stdin, env=env, ok=None)
        if self.recover(suspect=looks_wrong(done)) and (done.returncode or looks_wrong(done)):
            done = run_git(self.path, args, stdin=stdin, env=env, ok=None)
        if self._recoveries and looks_wrong(done):
            raise self._start_again()
        if ok is not None and done.returncode not in ok:
            raise GitFailed(args[0], done.stderr)
        return done

    def recover(self, *, suspect: bool = True) -> bool:
        """Mends any damage, and fetches again what this job has lost, by that or by another's doing."""
        if not suspect and self.folder.generation == self._generation:
            return False
        with self.folder.writing():
            if self.folder.generation == self._generation:
                if not self.folder.is_damaged():
                    return False
                if self._recoveries >= _MOST_RECOVERIES:
                    raise self._beyond_repair()
                log.warning("The mirror %s is damaged, so it is fetched afresh.", self.path)
                self.folder.discard()
            self._generation = self.folder.generation
        self._recoveries += 1
        try:
            for commit, (remote, depth) in list(self._fetched.items()):
                self._fetch(remote, commit, None, depth, None)
        except FixboxError:
            raise self._start_again() from None
        return True

    def fetch(
        self,
        remote: Remote,
        ref: str,
        *,
        check: Callable[[], None] | None = None,
        depth: int | None = None,
        branch: str | None = None,
    ) -> str:
        """The commit that a full ref name (or HEAD, or a sha) stands for on the remote, now held here.

        Name the `branch` that it is the tip of, if work starts there: only such history is kept for long.
        """
        commit = self._with_repairs(remote, lambda: self._fetch(remote, valid_ref(ref), check, depth, branch))
        self._fetched[commit] = remote, depth
        return commit

    def fetch_objects(self, remote: Remote, shas: Sequence[str], *, check: Callable[[], None]) -> None:
        """Fetches objects that no ref here will name."""

        def fetch() -> None:
            with self.folder.writing(check):
                for some in (
                    shas[at : at + _OBJECTS_PER_FETCH] for at in range(0, len(shas), _OBJECTS_PER_FETCH)
                ):
                    self._call(remote, "fetch", _FETCH, *some, check=check)

        self._with_repairs(remote, fetch)

    def remote_heads(self, remote: Remote, *patterns: str) -> dict[str, str]:
        """Each branch's commit."""
        listing = os.fsdecode(self.ask(remote, "ls-remote", ["--heads"], *patterns))
        heads = (line.split("\t") for line in listing.split("\n") if line)
        return {spelled(name.removeprefix("refs/heads/")): sha for sha, name in heads}

    def remote_head(self, remote: Remote, branch: str) -> str | None:
        return self.remote_heads(remote, branch_ref(branch)).get(branch)

    def ask(
        self,
        remote: Remote,
        command: str,
        options: Sequence[str],
        *refs: str,
        check: Callable[[], None] | None = None,
    ) -> bytes:
        """Runs a command that reads from the remote, and returns what it prints."""
        return self._with_repairs(remote, lambda: self._call(remote, command, options, *refs, check=check))

    def push(self, remote: Remote, commit: str | None, branch: str, *, expected: str | None) -> None:
        """Moves `branch` to `commit` only if it is at `expected`. For both, None is no branch."""
        ref = branch_ref(branch)
        options = ["--porcelain", "--no-verify", f"--force-with-lease={ref}:{expected or ''}"]
        refspec = f"{valid_ref(commit) if commit else ''}:{ref}"
        try:
            self._with_repairs(remote, lambda: self._call(remote, "push", options, refspec))
        except FixboxError as failure:
            try:
                # The push may have landed although its answer was lost, or have lost a race.
                now = self.remote_head(remote, branch)
            except FixboxError:
                raise failure from None
            if now == commit:
                return
            if now != expected:
                where = f"is now at {now[:7]}" if now else "was deleted"
                raise BranchMoved(f"The branch {branch} {where}, so nothing was pushed.") from None
            raise

    def has(self, sha: str) -> bool:
        return self.run(["cat-file", "-e", _rev(sha)], ok=None).returncode == 0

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
            asked = os.fsencode(f"{_rev(rev)}:{path}\0")
            found = self.git("cat-file", "--batch=%(objecttype)", "-z", "--follow-symlinks", stdin=asked)
            return found[len(b"blob\n") : -1] if found.startswith(b"blob\n") else None
        done = run_git(self.path, ["cat-file", "blob", f"{_rev(rev)}:{path}"], ok=None)
        if done.returncode == 0:
            return done.stdout
        # A missing or damaged object must not pass for a missing file.
        possible = {"", ".", ".."}.isdisjoint(path.split("/"))
        listed = self.git("ls-tree", "-z", _rev(rev), *(["--", path] if possible else [])).split()
        return (
            self.git("cat-file", "blob", listed[2].decode())
            if possible and listed[1:2] == [b"blob"]
            else None
        )

    def blobs(self, shas: Sequence[str]) -> list[bytes]:
        """The contents of many blobs, for the price of one process."""
        if not shas:
            return []
        output = self.git("cat-file", "--batch=%(objectsize)", stdin="\n".join(shas).encode() + b"\n")
        contents, position = [], 0
        for _ in shas:
            start = output.index(b"\n", position) + 1
            if output[position:start].endswith(b" missing\n"):
                if self.recover():
                    return self.blobs(shas)
                raise (
                    self._start_again() if self._recoveries else GitFailed("cat-file", output[position:start])
                )
            end = start + int(output[position:start])
            contents.append(output[start:end])
            position = end + 1
        return contents

    def merge_base(self, a: str, b: str) -> str | None:
        return self.run(["merge-base", _rev(a), _rev(b)], ok=(0, 1)).stdout.decode().strip() or None

    def is_ancestor(self, a: str, b: str) -> bool:
        return not self.run(["merge-base", "--is-ancestor", _rev(a), _rev(b)], ok=(0, 1)).returncode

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
            recoveries = self._recoveries
            # The limit stops a small binary patch that inflates to gigabytes.
            limited = env | {"GIT_ALLOC_LIMIT": "256m"}
            command = ["apply", "--cached", "--whitespace=nowarn"]
            done = run_git(self.path, command, stdin=patch, env=limited, ok=None)
            if done.returncode == 0:
                done = run_git(self.path, ["write-tree"], env=env, ok=None)
        # Damage must not pass for a bad patch, which would be thrown away.
        self.recover(suspect=bool(SIGNS_OF_DAMAGE.search(done.stderr.decode(errors="replace"))))
        if self._recoveries != recoveries:
            return self.apply(base, patch)
        if done.returncode:
            raise BadPatch(f"The patch does not apply to {base[:7]}: {one_line(done.stderr)}.")
        return done.stdout.decode().strip()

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
        nothing = "0" * 2 * hashlib.new(self.folder.object_format).digest_size
        records = [f"0 {nothing}\t{path}\0" for path, entry in chosen.items() if not entry]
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

    def merge(self, ours: str, theirs: str, *, since: str | None = None) -> MergedTree:
        """Merges two commits, or only what `theirs` changed `since`. Conflict markers stay in the tree."""
        if since:  # `merge-tree --merge-base` needs git 2.40
            stamp = ("-", Identity("Fixbox", "fixbox@localhost"), datetime.fromtimestamp(0, UTC))
            root = self.commit(self.tree(since), [], *stamp)
            ours, theirs = (self.commit(self.tree(side), [root], *stamp) for side in (ours, theirs))
        options = ["--write-tree", "-z", "--name-only", "--no-messages"]
        done = self.run(["merge-tree", *options, _rev(ours), _rev(theirs)], ok=(0, 1))
        if not done.stdout:
            raise GitFailed("merge-tree", done.stderr)
        tree, *conflicts = _fields(done.stdout)
        return MergedTree(tree, [path for path in conflicts if path])

    def _text(self, *args: str) -> str:
        return self.git(*args).decode().strip()

    def _compare(self, old: str, new: str, *options: str) -> bytes:
        fixed = ["-r", "--find-renames", "--no-ext-diff", "--no-textconv"]
        return self.git("diff-tree", *fixed, *options, _rev(old), _rev(new))

    def _fetch(
        self,
        remote: Remote,
        ref: str,
        check: Callable[[], None] | None,
        depth: int | None,
        branch: str | None,
    ) -> str:
        name = hashlib.sha256(os.fsencode(branch or f"{remote.address} {ref}")).hexdigest()[:32]
        kept = f"refs/fetched/{BRANCH_PREFIX if branch else ''}{name}"
        with suppress(OSError):
            if (self.path / kept).read_bytes() == os.fsencode(f"{ref}\n") and self._is_complete(ref):
                os.utime(self.path / kept)  # when it was last wanted
                return ref
        with self.folder.writing(check):
            if is_object_id(ref):
                self._use_format("sha256" if len(ref) == 64 else "sha1")
            if is_object_id(ref) and self._is_complete(ref):
                run_git(self.path, ["update-ref", kept, ref])
            elif isinstance(remote, PartialClone):
                commit = remote.commit(ref)
                self._use_format("sha256" if len(commit) == 64 else "sha1")
                remote.copy_into(self.folder, commit)
                run_git(self.path, ["update-ref", kept, commit])
            else:
                self._download(remote, f"+{ref}:{kept}", check, depth)
            os.utime(self.path / kept)
            return run_git(self.path, ["rev-parse", "--verify", f"{kept}^{{commit}}"]).stdout.decode().strip()

    def _download(
        self, remote: Remote, refspec: str, check: Callable[[], None] | None, depth: int | None
    ) -> None:
        if self.folder.is_partial:  # its source no longer is, and git would take its holes for damage
            self._empty(self.folder.object_format)
        options = [*_FETCH, f"--depth={depth}" if depth else "--update-shallow"]
        try:
            self._call(remote, "fetch", options, refspec, check=check)
        except FixboxError as error:
            if not (theirs := _OTHER_FORMAT.search(str(error))):
                raise
            self._use_format(theirs[1])
            self._call(remote, "fetch", options, refspec, check=check)
        if len(list(self.path.glob("objects/pack/*.pack"))) > _MAX_PACKS:
            run_git(self.path, ["repack", "-d", "--cruft", "--no-write-bitmap-index", "-nq"])

    def _use_format(self, object_format: str) -> None:
        if self.folder.object_format != object_format:
            self._empty(object_format)

    def _empty(self, object_format: str) -> None:
        self.folder.empty(object_format)
        if not self._fetched:
            self._generation = self.folder.generation

    def _is_complete(self, commit: str) -> bool:
        """A fetch that was cut short can leave a commit without its files."""
        reach = ["--no-walk"] if self.folder.is_partial else ["--not", "--all"]
        walk = ["rev-list", "--quiet", "--objects", f"{commit}^{{commit}}", *reach]
        return run_git(self.path, walk, ok=None).returncode == 0

    def _with_repairs(self, remote: Remote, attempt: Callable[[], T]) -> T:
        try:
            return attempt()
        except (FixboxError, FileNotFoundError) as error:
            suspect = isinstance(error, GitFailed) or bool(SIGNS_OF_DAMAGE.search(str(error)))
            recovered = self.recover(suspect=suspect)
            if remote.mend:
                remote.mend()
            elif not recovered:
                raise
        try:
            return attempt()
        except FixboxError as error:
            if recovered and SIGNS_OF_DAMAGE.search(str(error)):
                raise self._start_again() from None
            raise

    def _start_again(self) -> FixboxError:
        with self.folder.writing():
            if self.folder.is_damaged():
                return self._beyond_repair()
        return MirrorRepaired("The mirror of the repository had to be fetched afresh; try again.")

    def _beyond_repair(self) -> FixboxError:
        return FixboxError(f"The mirror {self.path} is damaged as soon as it is fetched; check its disk.")

    def _call(
        self,
        remote: Remote,
        command: str,
        options: Sequence[str],
        *refs: str,
        check: Callable[[], None] | None = None,
    ) -> bytes:
        program = remote.program_option("receive-pack" if command == "push" else "upload-pack")
        args = [command, *options, *program, "--", remote.address, *refs]
        pauses = iter(_PAUSES)
        while True:
            done = run_git(self.path, args, config=remote.git_config(self.ca_bundle), ok=None, check=check)
            if done.returncode == 0:
                return done.stdout
            if remote.is_local:
                raise_if_full(Path(remote.address), done.stderr)
            rejections = [line.split(b"\t")[-1] for line in done.stdout.splitlines() if line.startswith(b"!")]
            said = one_line(b"\n".join([*rejections, done.stderr]))
            if not (remote.may_pass_in_seconds(said) and (pause := next(pauses, None))):
                raise remote.failure(said, pushing=command == "push")
            time.sleep(pause)
            if check:
                check()

    @contextmanager
    def index(self, rev: str) -> Iterator[dict[str, str]]:
        """The variables that give git a temporary index of `rev`, in a folder of its own."""
        self.recover(suspect=False)
        with tempfile.TemporaryDirectory(prefix="index-", dir=self.path) as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", _rev(rev), env=env)
            yield env


def _rev(rev: str) -> str:
    if not rev or rev.startswith("-"):
        raise UsageError(f"{rev!r} names no commit.")
    return rev


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
