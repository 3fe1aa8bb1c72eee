"""The App's key, and the short-lived tokens minted from it, each good for one repository."""

import threading
import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from github import Auth

from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.github.client.api import GitHubApi, NewToken
from pipeline.github.client.errors import Forbidden, GitHubRefused, NotFound
from pipeline.github.client.records import Installation

Purpose = Literal["api", "fetch", "push"]

# Long enough for a slow clone to finish on the token that it started with.
SPARE_SECONDS = 20 * 60


@dataclass(frozen=True)
class Target:
    full_name: str
    installation_id: int | None
    repository_id: int | None


@dataclass(frozen=True)
class Grant:
    token: str = field(repr=False)
    full_name: str
    """The repository's name when the token was minted, which follows a rename."""
    expires: float
    new: NewToken = field(default_factory=NewToken, repr=False)


class AppTokens:
    """Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._grants: dict[tuple[Target, Purpose], Grant] = {}
        self._lock = threading.Lock()

    def app(self) -> GitHubApi:
        return GitHubApi(self._settings, self._auth)

    def grant(self, target: Target, purpose: Purpose) -> Grant:
        if purpose == "push":
            return self._mint(target, purpose)
        with self._lock:
            now = time.time()
            self._grants = {k: each for k, each in self._grants.items() if each.expires - now > SPARE_SECONDS}
            grant = self._grants.get((target, purpose))
        if grant is None:
            grant = self._mint(target, purpose)
            with self._lock:
                self._grants[target, purpose] = grant
        return grant

    def forget(self, target: Target) -> None:
        with self._lock:
            self._grants = {key: each for key, each in self._grants.items() if key[0] != target}

    def installation(self, full_name: str) -> Installation:
        try:
            return Installation.read(self.app().get(f"/repos/{full_name}/installation"))
        except NotFound:
            raise _not_installed(full_name) from None

    def listing(self, installation_id: int) -> GitHubApi:
        """The only token that spans an installation. It can read names and nothing else."""
        path = f"/app/installations/{installation_id}/access_tokens"
        minted = self.app().send("POST", path, {"permissions": {"metadata": "read"}})
        return GitHubApi(self._settings, Auth.Token(minted["token"]), NewToken())

    def _mint(self, target: Target, purpose: Purpose) -> Grant:
        request: dict[str, Any] = {"repositories": [target.full_name.split("/")[1]]}
        if target.repository_id is not None:
            request = {"repository_ids": [target.repository_id]}
        if purpose != "api":
            request["permissions"] = {"contents": "write" if purpose == "push" else "read"}
        installation_id = target.installation_id or self.installation(target.full_name).id
        try:
            minted = self.app().send("POST", f"/app/installations/{installation_id}/access_tokens", request)
        except (NotFound, GitHubRefused) as error:
            if "permissions requested" in str(error):
                raise Forbidden(
                    f"The App may not use the contents of {target.full_name}; "
                    "have the account's owner accept its permissions."
                ) from None
            if target.installation_id and target.repository_id:  # a reinstalled App has a new id
                return self._mint(replace(target, installation_id=None), purpose)
            raise _not_installed(target.full_name) from None
        name = next((each["full_name"] for each in minted.get("repositories") or ()), target.full_name)
        if not self._settings.github.serves(name.split("/")[0]):
            raise Forbidden(f"The owner of {name} is not served; add it to github.allowed_accounts.")
        return Grant(minted["token"], name, datetime.fromisoformat(minted["expires_at"]).timestamp())

    @cached_property
    def _auth(self) -> Auth.AppAuth:
        github = self._settings.github
        if github.app_id is None or github.private_key_file is None:
            raise UsageError("No GitHub App is configured; run `fixbox github setup`, or set GH_TOKEN.")
        try:
            key = load_pem_private_key(github.private_key_file.expanduser().read_bytes(), None)
        except (OSError, ValueError, TypeError) as error:
            why = error.strerror if isinstance(error, OSError) else "not an unencrypted PEM key"
            raise UsageError(
                f"Cannot use {github.private_key_file} ({why}); correct github.private_key_file."
            ) from None
        if not isinstance(key, RSAPrivateKey):
            raise UsageError(f"{github.private_key_file} is not an RSA key; use the one GitHub generated.")

        # Given the key as text, PyGithub would parse and check it again for every request.
        def sign(claims: dict[str, Any]) -> str:
            return jwt.encode(claims, key, algorithm="RS256")

        return Auth.AppAuth(github.app_id, sign_func=sign)


def _not_installed(full_name: str) -> NotFound:
    return NotFound(
        f"The GitHub App is not installed on {full_name}; add the repository to its installation."
    )
