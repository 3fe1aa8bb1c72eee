"""Keeps a new App's keys in the home folder. GitHub shows them once, so nothing here may lose them."""

import os
import secrets
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from pipeline.config.files import decode, merge
from pipeline.config.github import GitHubSettings
from pipeline.config.settings import Settings
from pipeline.errors import FixboxError, UsageError
from pipeline.github.client.tokens import AppTokens
from pipeline.github.registration.manifest import NewApp


def check_writable(home: Path) -> None:
    for folder in (home, (home / "config.toml").resolve().parent):
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UsageError(
                f"Cannot write in {folder} ({error.strerror}); set FIXBOX_HOME to a folder of yours."
            ) from None


def store(settings: Settings, app: NewApp, *, public_url: str, allowed_accounts: Sequence[str]) -> None:
    """Everything else in config.toml stays as it was, comments included."""
    key_file, config = settings.home / f"github-app-{app.id}.pem", settings.home / "config.toml"
    values: dict[str, Any] = {
        "app_id": app.id,
        "private_key_file": str(key_file),
        "webhook_secret": app.webhook_secret or secrets.token_hex(32),
        "client_id": app.client_id,
        "client_secret": app.client_secret,
        "api_url": settings.github.api_url,
        "git_url": settings.github.git_url,
    }
    if allowed_accounts:
        values["allowed_accounts"] = list(dict.fromkeys([app.owner, *allowed_accounts]))
    try:
        _write_private(key_file, app.private_key)
    except OSError as error:
        raise FixboxError(
            f"Cannot write {key_file} ({error.strerror}); delete the App {app.slug} and run setup again."
        ) from None
    try:
        text = decode(config.read_bytes(), str(config)) if config.exists() else ""
        _write_private(config.resolve(), _updated(text, public_url, values))
    except (OSError, ValueError, TOMLKitError, UsageError) as error:
        spare = key_file.with_suffix(".toml")
        _write_private(spare, tomlkit.dumps({"public_url": public_url, "github": values}))
        raise FixboxError(
            f"Cannot update {config} ({error}); copy the settings in {spare} into it."
        ) from None
    if app.webhook_secret is None:
        with_app = settings.model_copy(update={"github": GitHubSettings(**values)})
        _give_webhook_secret(with_app, values["webhook_secret"])


def _updated(text: str, public_url: str, values: dict[str, Any]) -> str:
    document: Any = tomlkit.parse(text)
    document["public_url"] = public_url
    document.setdefault("github", tomlkit.table())
    for key, value in values.items():
        document["github"][key] = value
    updated = tomlkit.dumps(document)
    if tomllib.loads(updated) != merge(tomllib.loads(text), {"public_url": public_url, "github": values}):
        raise ValueError("its layout is one that cannot be edited safely")
    return updated


def _give_webhook_secret(settings: Settings, secret: str) -> None:
    """With no secret, GitHub would sign nothing, and every delivery would be refused."""
    try:
        AppTokens(settings).app().send("PATCH", "/app/hook/config", {"secret": secret})
    except FixboxError:
        raise FixboxError(
            "The App is saved, but GitHub did not take its webhook secret; "
            "copy github.webhook_secret from config.toml to the App's settings page."
        ) from None


def _write_private(path: Path, text: str) -> None:
    """Mode 0600 from the first byte, and whole or not at all."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            if os.geteuid() == 0:
                # Under sudo, the service's own user must still be able to read it.
                owner = path.stat() if path.exists() else path.parent.stat()
                os.fchown(descriptor, owner.st_uid, owner.st_gid)
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
