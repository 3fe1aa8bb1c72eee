"""Requests about one repository. They survive an expired token and a rename."""

from collections.abc import Callable
from typing import Any, TypeVar

from github import Auth

from pipeline.config.settings import Settings
from pipeline.github.client.api import GitHubApi, NewToken
from pipeline.github.client.errors import Forbidden, Moved, NotFound, Rejected
from pipeline.github.client.tokens import AppTokens, Purpose, Target

T = TypeVar("T")


class Access:
    def __init__(self, settings: Settings, target: Target, credentials: AppTokens | str) -> None:
        self.settings = settings
        self.full_name = target.full_name
        self._target = target
        self._credentials = credentials
        self._connection: tuple[str, GitHubApi] | None = None

    def token(self, purpose: Purpose) -> str:
        return self._grant(purpose)[0]

    def _grant(self, purpose: Purpose) -> tuple[str, NewToken | None]:
        if isinstance(self._credentials, str):
            return self._credentials, None
        grant = self._credentials.grant(self._target, purpose)
        self.full_name = grant.full_name
        return grant.token, grant.new

    def get(self, path: str, /, **query: Any) -> Any:
        return self.call(lambda api, root: api.get(root + path, **query))

    def send(self, verb: str, path: str, body: dict[str, Any] | None = None) -> Any:
        return self.call(lambda api, root: api.send(verb, root + path, body))

    def all(self, path: str, inside: str | None = None, **query: Any) -> list[Any]:
        return self.call(lambda api, root: list(api.pages(root + path, inside, **query)))

    def graphql(self, query: str, **variables: Any) -> Any:
        """The query is given `$owner` and `$name`, and what it finds in that repository is returned."""

        def ask(api: GitHubApi, root: str) -> Any:
            owner, name = root.split("/")[2:]
            return api.graphql(query, owner=owner, name=name, **variables)["repository"]

        return self.call(ask)

    def call(self, request: Callable[[GitHubApi, str], T]) -> T:
        """A refusal or a redirect has no effect, so even a write is safe to send again."""
        api = self._api()
        try:
            return request(api, f"/repos/{self.full_name}")
        except (NotFound, Forbidden):
            if not self._renamed():
                raise
        except (Rejected, Moved) as error:
            moved_to = error.repository_id if isinstance(error, Moved) else None
            if isinstance(self._credentials, AppTokens):
                self._credentials.forget(self._target)
                known = self._target.repository_id or moved_to
                self._target = Target(self._target.full_name, self._target.installation_id, known)
            elif moved_to is not None:
                self.full_name = api.get(f"/repositories/{moved_to}")["full_name"]
            else:
                raise
        api = self._api()
        return request(api, f"/repos/{self.full_name}")

    def _renamed(self) -> bool:
        """Once another repository takes the old name, GitHub stops redirecting from it."""
        if isinstance(self._credentials, str) or self._target.repository_id is None:
            return False
        before = self.full_name
        self._credentials.forget(self._target)
        self.token("api")
        return self.full_name != before

    def _api(self) -> GitHubApi:
        token, new = self._grant("api")
        if self._connection is None or self._connection[0] != token:
            self._connection = token, GitHubApi(self.settings, Auth.Token(token), new)
        return self._connection[1]
