"""Making git objects and moving branches through the API, which is how an App's commits get signed."""

import base64
from collections.abc import Sequence
from urllib.parse import quote

from pipeline.github.client.access import Access
from pipeline.github.client.records import Json


class GitData:
    """An object that is made twice, or never used, does no harm."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def blob(self, content: bytes) -> str:
        body = {"content": base64.b64encode(content).decode(), "encoding": "base64"}
        return str(self._access.send("POST", "/git/blobs", body)["sha"])

    def tree(self, base: str, entries: Sequence[Json]) -> str:
        return str(self._access.send("POST", "/git/trees", {"base_tree": base, "tree": list(entries)})["sha"])

    def commit(self, message: str, tree: str, parents: Sequence[str]) -> tuple[str, bool]:
        """Its id, and whether it is signed. GitHub signs only if it is told no author and no committer."""
        made = self._access.send(
            "POST", "/git/commits", {"message": message, "tree": tree, "parents": list(parents)}
        )
        return made["sha"], bool((made.get("verification") or {}).get("verified"))

    def create_branch(self, branch: str, commit: str) -> None:
        self._access.send("POST", "/git/refs", {"ref": f"refs/heads/{branch}", "sha": commit})

    def move_branch(self, branch: str, commit: str, *, force: bool) -> None:
        self._access.send("PATCH", f"/git/refs/heads/{quote(branch)}", {"sha": commit, "force": force})
