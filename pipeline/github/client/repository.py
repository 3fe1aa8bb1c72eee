"""One repository: its facts, who may write to it, and the clients for its parts."""

import os
from collections.abc import Callable
from urllib.parse import quote

from pipeline.git.mirror import Remote
from pipeline.github.client.access import Access
from pipeline.github.client.checks import Checks
from pipeline.github.client.errors import REFUSALS, NotFound
from pipeline.github.client.git_data import GitData
from pipeline.github.client.issues import Issues
from pipeline.github.client.pulls import Pulls
from pipeline.github.client.records import Json, RepositoryInfo


class RepositoryClient:
    def __init__(self, access: Access, own_login: Callable[[], str]) -> None:
        self._access = access
        self.issues = Issues(access, own_login)
        self.pulls = Pulls(access, own_login)
        self.checks = Checks(access)
        self.git = GitData(access)

    def info(self) -> RepositoryInfo:
        return RepositoryInfo.read(self._access.get(""))

    def remote(self, write: bool = False) -> Remote:
        """The App's token opens this repository's contents alone. One that can push is always new."""
        token = self._access.token("push" if write else "fetch")
        url = f"{self._access.settings.github.git_url}/{self._access.full_name}.git"
        return Remote(url, token, token_may_be_new=token.startswith("ghs_"))

    def can_write(self, login: str) -> bool:
        """Asks GitHub now. An outage raises `TryLater`, and any other failure is a no."""
        answer, writes = self._permission(login), ("admin", "maintain", "write")
        return answer.get("permission") in writes or answer.get("role_name") in writes

    def user_id(self, login: str) -> int | None:
        return (self._permission(login).get("user") or {}).get("id")

    def _permission(self, login: str) -> Json:
        if not login or login.endswith("[bot]"):
            return {}
        try:
            return dict(self._access.get(f"/collaborators/{quote(login, safe='')}/permission"))
        except REFUSALS:
            return {}

    def branch_now(self, name: str) -> str | None:
        """What the branch is called now: GitHub redirects a renamed one. None if it is gone."""
        try:
            return str(self._access.get(f"/branches/{quote(name, safe='')}")["name"])
        except NotFound:
            return None

    def rules(self, branch: str) -> set[str]:
        """The types of the rules that rulesets put on a branch, which need not exist yet."""
        try:
            return {rule["type"] for rule in self._access.all(f"/rules/branches/{quote(branch, safe='')}")}
        except REFUSALS:
            return set()

    def recent_authors(self, commit: str, path: str | None) -> list[str]:
        """The logins behind the latest commits to a file, or to any."""
        of_file = {"path": os.fsencode(path)} if path else {}  # a path need not be UTF-8
        try:
            listed = self._access.get("/commits", sha=commit, per_page=20, **of_file)
        except REFUSALS:
            return []
        return [login for each in listed if (login := (each.get("author") or {}).get("login"))]
