"""A person's own repository on this machine. Only `fast_forward` ever touches their checkout."""

import os
import subprocess
from pathlib import Path

from pipeline.errors import FixboxError, UsageError
from pipeline.git.command import one_line
from pipeline.git.names import branch_ref, spelled, unspelled

# The files that a merge brings in were written by a fixer, and may be where hooks are kept.
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


class LocalRepository:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def find(cls, typed: str) -> "LocalRepository":
        """The repository that holds this folder."""
        folder = Path(typed).expanduser()
        if not typed or not os.path.isdir(folder):
            raise UsageError(f"There is no folder {typed!r}; give the path of a local git repository.")
        here = cls(folder.resolve())
        if root := here.ask("rev-parse", "--show-toplevel"):
            return cls(Path(root))
        bare = here.run("rev-parse", "--is-bare-repository")
        if bare.returncode:
            cause = "belongs to another user" if b"dubious" in bare.stderr else "is not a git repository"
            raise UsageError(f"{here.path} {cause}; give the path of a git repository of yours.")
        return cls(Path(here.ask("rev-parse", "--absolute-git-dir") or here.path))

    def current_branch(self) -> str:
        """Or the commit, where no branch is checked out."""
        branch = self.ask("symbolic-ref", "--quiet", "HEAD")
        commit = self.commit("HEAD")
        return spelled(branch.removeprefix("refs/heads/")) if branch else commit

    def name_of(self, revision: str) -> str:
        """A branch keeps its name, to be followed; anything else is pinned to its commit."""
        if revision == "HEAD":
            return self.current_branch()
        name = spelled(revision.removeprefix("refs/heads/"))
        return name if self.is_branch(name) else self.commit(revision)

    def is_branch(self, name: str) -> bool:
        return self.run("show-ref", "--verify", "--quiet", f"refs/heads/{unspelled(name)}").returncode == 0

    def commit(self, revision: str) -> str:
        for name in (f"refs/heads/{unspelled(revision)}", revision):
            if found := self.ask(
                "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
            ):
                return found
        if not self.ask("rev-list", "--all", "--max-count=1"):
            raise UsageError(f"{self.path} has no commits; commit your code first.")
        raise UsageError(f"{self.path} has no branch or commit {revision!r}; check `--base`.")

    def tree(self, revision: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")

    def has_uncommitted_work(self, *, untracked: bool = False) -> bool:
        shown = "--untracked-files=normal" if untracked else "--untracked-files=no"
        return bool(self.ask("--no-optional-locks", "status", "--porcelain", shown))

    def renamed_to(self, old: str) -> str | None:
        """The branch that `git branch --move` made of this one. A branch's log follows it, and says so."""
        said = f"Branch: renamed refs/heads/{unspelled(old)} to "
        log = self.ask(
            "log", "--walk-reflogs", "--branches", "--format=%gD %gs", "-F", f"--grep-reflog={said}"
        )
        entries = (line.partition(" ") for line in (log or "").split("\n"))
        names = (entry.rpartition("@{")[0] for entry, _, subject in entries if subject.startswith(said))
        return next((spelled(name.removeprefix("refs/heads/")) for name in names), None)

    def fast_forward(self, branch: str, old: str, new: str) -> None:
        ref = branch_ref(branch)
        folder = self.ask("for-each-ref", "--format=%(worktreepath)", ref)
        if folder and self.ask("rev-parse", "--is-bare-repository") != "true":
            checkout = LocalRepository(Path(folder))
            if checkout.has_uncommitted_work():
                raise UsageError(
                    f"{folder} has uncommitted changes; commit or stash them, then approve again."
                )
            done = checkout.run("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", new)
        else:
            done = self.run("update-ref", "-m", "fixbox: fast-forward", ref, new, old)
        if done.returncode:
            raise UsageError(
                f"{branch} was not moved ({one_line(done.stderr)}); correct that and approve again."
            )

    def ask(self, *args: str) -> str | None:
        """What git prints, or None if it fails."""
        done = self.run(*args)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def run(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        # The person's own configuration holds here: their line endings and filters shape their checkout.
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith("GIT_CONFIG")
        }
        try:
            return subprocess.run(
                ["git", "-C", str(self.path), *_NO_HOOKS, *args],
                input=stdin,
                capture_output=True,
                env=kept | {"LC_ALL": "C"},
                check=False,
            )
        except FileNotFoundError:
            raise FixboxError("git is not on PATH; install git 2.38 or later.") from None
