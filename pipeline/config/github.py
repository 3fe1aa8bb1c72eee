"""`[github]`: the App, and the server it lives on."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import PositiveInt, SecretStr, field_validator, model_validator

from pipeline.config.policy import Strings
from pipeline.config.section import Section


class GitHubSettings(Section):
    app_id: int | None = None
    """The App's id. `fixbox github setup` writes this and the other values of the App."""
    private_key_file: Path | None = None
    """The App's private key."""
    webhook_secret: SecretStr | None = None
    """The secret with which GitHub signs webhooks."""
    previous_webhook_secret: SecretStr | None = None
    """Accepted beside `webhook_secret`, while that is rotated."""
    client_id: str | None = None
    """The App's client id, for signing in to the pages."""
    client_secret: SecretStr | None = None
    """The App's client secret, for signing in to the pages."""
    api_url: str = "https://api.github.com"
    """On Enterprise Server, `https://HOST/api/v3`. Set this or `git_url`, and the other follows."""
    git_url: str = "https://github.com"
    """Where people sign in. Remotes are `git_url/OWNER/REPO.git`."""
    allowed_accounts: Strings = ()
    """Accounts whose installations are served. Empty serves all, which suits only a private App."""
    administrators: Strings = ()
    """Logins that see every delivery on the pages, those that belong to no repository included."""
    timeout_seconds: PositiveInt = 15
    """How long to wait for each answer from the API."""

    @property
    def host(self) -> str:
        return urlsplit(self.git_url).hostname or ""

    def serves(self, account: str) -> bool:
        return not self.allowed_accounts or account.lower() in map(str.lower, self.allowed_accounts)

    @model_validator(mode="before")
    @classmethod
    def _keep_to_one_server(cls, values: Any) -> Any:
        """Otherwise an Enterprise Server's tokens would go to github.com, by the other default."""
        if not isinstance(values, dict):
            return values
        api, git = values.get("api_url"), values.get("git_url")
        if isinstance(git, str) and api is None:
            return {**values, "api_url": api_url_of(git)}
        if isinstance(api, str) and git is None:
            api = api.strip().rstrip("/")
            git = api.removesuffix("/api/v3") if api.endswith("/api/v3") else api.replace("://api.", "://", 1)
            return {**values, "git_url": git}
        return values

    @field_validator("api_url", "git_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        url = url.strip().rstrip("/")
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address such as https://github.example.com")
        if parts.username or parts.password or parts.query or parts.fragment:
            raise ValueError("must be an address with no user, password or query")
        return url


def api_url_of(git_url: str) -> str:
    git_url = git_url.strip().rstrip("/")
    host = urlsplit(git_url).hostname or ""
    hosted = host == "github.com" or host.endswith(".ghe.com")
    return f"https://api.{host}" if hosted else f"{git_url}/api/v3"
