"""Signing a person in through the App's OAuth client. Their token is used once and not kept."""

from dataclasses import dataclass
from urllib.parse import urlencode

import requests
from github import Auth

from pipeline.config.settings import Settings
from pipeline.errors import FixboxError, TryLater, UsageError
from pipeline.github.client.api import GitHubApi, trusted_certificates, unreachable
from pipeline.github.client.records import Installation, RepositoryInfo


class SignInRefused(FixboxError):
    """The code is wrong, used or expired."""


@dataclass(frozen=True)
class Visitor:
    login: str
    repositories: tuple[RepositoryInfo, ...]
    """Those that the App is installed on and this person can read."""
    writable: frozenset[int]
    """The ids of those they could push to at sign-in. A decision still asks GitHub afresh."""


class SignIn:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.available = bool(settings.github.client_id and settings.github.client_secret)

    def authorize_url(self, redirect_uri: str, state: str) -> str:
        github = self._settings.github
        query = urlencode({"client_id": github.client_id, "redirect_uri": redirect_uri, "state": state})
        return f"{github.git_url}/login/oauth/authorize?{query}"

    def complete(self, code: str, redirect_uri: str) -> Visitor:
        api = GitHubApi(self._settings, Auth.Token(self._exchange(code, redirect_uri)))
        installations = map(Installation.read, list(api.pages("/user/installations", "installations")))
        listed = [
            each
            for installation in installations
            if not installation.suspended and self._settings.github.serves(installation.account)
            for each in api.pages(f"/user/installations/{installation.id}/repositories", "repositories")
        ]
        writable = frozenset(each["id"] for each in listed if (each.get("permissions") or {}).get("push"))
        return Visitor(api.get("/user")["login"], tuple(map(RepositoryInfo.read, listed)), writable)

    def _exchange(self, code: str, redirect_uri: str) -> str:
        github = self._settings.github
        if github.client_id is None or github.client_secret is None:
            raise UsageError("Sign-in needs github.client_id and client_secret; run `fixbox github setup`.")
        try:
            response = requests.post(
                f"{github.git_url}/login/oauth/access_token",
                data={
                    "client_id": github.client_id,
                    "client_secret": github.client_secret.get_secret_value(),
                    "code": code,
                    "redirect_uri": redirect_uri,
                },
                headers={"Accept": "application/json"},
                auth=lambda request: request,  # Keeps ~/.netrc out of it.
                timeout=github.timeout_seconds,
                verify=trusted_certificates(self._settings),
                allow_redirects=False,
            )
            if response.status_code >= 500:
                raise TryLater(f"GitHub answered the sign-in with {response.status_code}; sign in again.")
            answer = response.json()
        except requests.RequestException as error:
            raise unreachable(github.host, error) from None
        if not answer.get("access_token"):
            raise SignInRefused(f"GitHub refused the sign-in ({answer.get('error')}); sign in again.")
        return str(answer["access_token"])
