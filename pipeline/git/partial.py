"""Mirroring a person's partial clone, which cannot serve a fetch: it lacks the files of most of its past."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import FixboxError
from pipeline.git.command import one_line, run_git
from pipeline.git.folder import MirrorFolder
from pipeline.git.local import LocalRepository
from pipeline.git.remote import MissingRef, Remote


@dataclass(frozen=True)
class PartialClone(Remote):
    """Never made for a path that a repository names: git runs there under that folder's configuration."""

    def commit(self, ref: str) -> str:
        found = LocalRepository(Path(self.address)).ask("rev-parse", "--verify", "-q", f"{ref}^{{commit}}")
        if found is None:
            raise MissingRef(f"{self.address} has no such branch or commit ({ref}).")
        return found

    def copy_into(self, folder: MirrorFolder, commit: str) -> None:
        """Copies the commit with all its files, and what the clone has of its history."""
        clone = LocalRepository(Path(self.address))
        files = _download_files(clone, commit)
        held = run_git(folder.path, ["for-each-ref", "--format=^%(objectname)"]).stdout
        walk = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing")
        history = _output(clone, *walk, commit, "--stdin", stdin=held).split()
        asked = b"".join(name + b"\n" for name in dict.fromkeys([commit.encode(), *history, *files]))
        found = run_git(folder.path, ["cat-file", "--batch-check"], stdin=asked).stdout.splitlines()
        wanted = b"".join(line.split()[0] + b"\n" for line in found if line.endswith(b" missing"))
        (folder.path / "partial").touch()
        _copy_boundary(clone, folder)
        with tempfile.TemporaryDirectory(prefix="index-", dir=folder.path) as scratch:
            # git drafts a pack beside the objects, and cannot move it to another file system.
            objects = clone.ask("rev-parse", "--path-format=absolute", "--git-path", "objects") or ""
            (Path(scratch) / "info").mkdir()
            (Path(scratch) / "info/alternates").write_bytes(bytes(Path(objects)) + b"\n")
            pack = ["pack-objects", "--quiet", "--non-empty", str(folder.path / "objects/pack/pack")]
            run_git(folder.path, pack, stdin=wanted, env={"GIT_OBJECT_DIRECTORY": scratch})


def remote_for(repository: LocalRepository) -> Remote:
    partial = repository.ask("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$")
    return (PartialClone if partial else Remote)(str(repository.path))


def _download_files(clone: LocalRepository, commit: str) -> list[bytes]:
    """The ids of the commit's trees and files. Its own git downloads any it lacks, as for a checkout."""
    walk = ("rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=print", commit)
    if b"?" in (listed := _output(clone, *walk)):
        nothing = _output(clone, "hash-object", "-t", "tree", "--stdin").decode().strip()
        # A diff asks for all that it needs in one request.
        done = clone.run("diff-tree", "-r", "--shortstat", "--no-ext-diff", "--no-textconv", nothing, commit)
        if b"?" in (listed := _output(clone, *walk)):
            raise FixboxError(
                f"{clone.path} is a partial clone that lacks files of {commit[:7]}, and git could not "
                f"download them ({one_line(done.stderr)}); try again when its remote can be reached."
            )
    return listed.split()


def _copy_boundary(clone: LocalRepository, folder: MirrorFolder) -> None:
    """A partial clone may be shallow too."""
    theirs = Path(clone.ask("rev-parse", "--path-format=absolute", "--git-path", "shallow") or "")
    if theirs.is_file():
        ours = folder.path / "shallow"
        lines = {line for file in (theirs, ours) if file.exists() for line in file.read_text().split()}
        (folder.path / "shallow.lock").write_text("".join(f"{line}\n" for line in sorted(lines)))
        (folder.path / "shallow.lock").replace(ours)


def _output(clone: LocalRepository, *args: str, stdin: bytes = b"") -> bytes:
    done = clone.run("--no-replace-objects", *args, stdin=stdin)
    if done.returncode:
        raise FixboxError(
            f"The partial clone {clone.path} cannot be read ({one_line(done.stderr)}); run `git fsck` there."
        )
    return done.stdout
