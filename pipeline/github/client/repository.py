"""One repository: its facts, who may write to it, and the clients for its parts."""

from collections.abc import Callable
from urllib.parse import quote

from pipeline.git.mirror import Remote
from pipeline.github.client.access import Access
from pipeline.github.client.checks import Checks
from pipeline.github.client.errors import Forbidden, GitHubRefused, NotFound
from pipeline.github.client.issues import Issues
from pipeline.github.client.pulls import Pulls
from pipeline.github.client.records import RepositoryInfo


class RepositoryClient:
    def __init__(self, access: Access, own_login: Callable[[], str]) -> None:
        self._access = access
        self.issues = Issues(access, own_login)
        self.pulls = Pulls(access, own_login)
        self.checks = Checks(access)

    def info(self) -> RepositoryInfo:
        return RepositoryInfo.read(self._access.get(""))

    def remote(self, write: bool = False) -> Remote:
        """The App's token opens this repository's contents alone. One that can push is always new."""
        token = self._access.token("push" if write else "fetch")
        return Remote(f"{self._access.settings.github.git_url}/{self._access.full_name}.git", token)

    def can_write(self, login: str) -> bool:
        """Asks GitHub now. An outage raises `TryLater`, and any other failure is a no."""
        if not login or login.endswith("[bot]"):
            return False
        try:
            answer = self._access.get(f"/collaborators/{quote(login, safe='')}/permission")
        except (NotFound, Forbidden, GitHubRefused):
            return False
        writes = ("admin", "maintain", "write")
        return answer.get("permission") in writes or answer.get("role_name") in writes
