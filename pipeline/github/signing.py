"""Signed commits. GitHub makes each one again from our objects, and it counts only if its tree is ours."""

from typing import TYPE_CHECKING

from pipeline.errors import FixboxError, TryLater
from pipeline.git.mirror import SUBMODULE, BranchMoved, Mirror, PushRefused, TreeEntry
from pipeline.github.client.errors import REFUSALS
from pipeline.github.client.records import Json

if TYPE_CHECKING:  # slow to import
    from pipeline.github.client.repository import RepositoryClient


class ApiSigner:
    def __init__(self, api: "RepositoryClient", mirror: Mirror) -> None:
        self._api, self._mirror = api, mirror
        self._made: dict[str, str] = {}
        """Our own commit, by the id of its signed twin."""

    def sign(self, commit: str) -> str:
        mirror = self._mirror
        parents = mirror.git("rev-parse", f"{commit}^@").decode().split()
        # A parent that no remote has is a merge that Fixbox made for this commit to stand on.
        theirs = [self.sign(each) if self._is_only_here(each) else each for each in parents]
        message = mirror.git("cat-file", "commit", commit).partition(b"\n\n")[2].decode(errors="replace")
        try:
            signed, verified = self._api.git.commit(message, self._upload_tree(commit, parents), theirs)
        except REFUSALS as error:
            raise PushRefused(f"GitHub would not make the signed commit. {error}") from None
        if not verified:
            raise PushRefused(
                "GitHub did not sign the commit, so nothing was pushed; it signs only an App's, "
                "and on Enterprise Server only with web commit signing turned on."
            )
        self._made[signed] = commit
        return signed

    def _is_only_here(self, commit: str) -> bool:
        return not self._mirror.git("for-each-ref", "--count=1", "--contains", commit, "refs/fetched")

    def _upload_tree(self, commit: str, parents: list[str]) -> str:
        mirror = self._mirror
        base, changed = min(
            ((each, mirror.changed_entries(each, commit)) for each in parents), key=lambda pair: len(pair[1])
        )
        entries = [
            self._entry(path, changed[path]) for path in sorted(changed, key=lambda path: bool(changed[path]))
        ]
        tree = self._api.git.tree(mirror.tree(base), entries) if entries else mirror.tree(base)
        if tree != mirror.tree(commit):
            raise PushRefused(
                "GitHub built another tree than the one that was tested, so nothing was pushed."
            )
        return tree

    def _entry(self, path: str, entry: TreeEntry | None) -> Json:
        if entry is None:
            return {"path": path, "mode": "100644", "type": "blob", "sha": None}
        if entry.mode == SUBMODULE:
            return {"path": path, "mode": entry.mode, "type": "commit", "sha": entry.sha}
        sha = self._api.git.blob(self._mirror.blobs([entry.sha])[0])
        return {"path": path, "mode": entry.mode, "type": "blob", "sha": sha}

    def push(self, signed: str, branch: str, *, expected: str | None) -> None:
        mirror, ours = self._mirror, self._made[signed]
        self._require(branch, expected)
        try:
            if expected is None:
                self._api.git.create_branch(branch, signed)
            else:
                # The API has no lease. Only a rebase needs force, and the branch was looked at just now.
                self._api.git.move_branch(branch, signed, force=not mirror.is_ancestor(expected, ours))
        except (TryLater, *REFUSALS) as error:
            if mirror.remote_head(self._api.remote(), branch) != signed:  # only its answer may have been lost
                self._require(branch, expected)
                raise error if isinstance(error, TryLater) else PushRefused(str(error)) from None
        if mirror.tree(mirror.fetch(self._api.remote(), signed)) != mirror.tree(ours):
            raise FixboxError(
                f"The signed commit on {branch} is not the tree that was tested; do not merge it."
            )

    def _require(self, branch: str, expected: str | None) -> None:
        if (now := self._mirror.remote_head(self._api.remote(), branch)) != expected:
            where = f"is now at {now[:7]}" if now else "was deleted"
            raise BranchMoved(f"The branch {branch} {where}, so nothing was pushed.")
