"""The operator's settings."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import PositiveFloat, PositiveInt, SecretStr, field_validator

from pipeline.config.gateway import GatewaySettings
from pipeline.config.github import GitHubSettings
from pipeline.config.jira import JiraSettings
from pipeline.config.model import SECRET_VARIABLES, ModelSettings
from pipeline.config.policy import Policy, Strings
from pipeline.config.sandbox import SandboxSettings
from pipeline.config.section import AnyCase, Section

SHORTEST_SECRET = 12
"""Anything shorter may be an ordinary word, which we would then find everywhere."""


class TaskSettings(Section):
    secret: SecretStr | None = None
    """Signs requests to `/webhooks/task`, which is off without it."""
    previous_secret: SecretStr | None = None
    """Accepted beside `secret`, while that is rotated."""
    repositories: Strings = ()
    """The repositories that a task may name: `OWNER/NAME`, absolute paths, or globs of either."""


class NotifySettings(Section):
    url: SecretStr | None = None
    """Where news of runs is posted. Keep it secret, since whoever has it can post there."""
    secret: SecretStr | None = None
    """Signs each post, as GitHub signs a webhook."""
    previous_secret: SecretStr | None = None
    """While `secret` is rotated, signs each post too, in `X-Hub-Signature-256-Previous`."""

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        parts = urlsplit(url.get_secret_value().strip()) if url else None
        if parts and (parts.scheme not in ("http", "https") or not parts.hostname):
            raise ValueError("it must be an address that starts with https://")
        return SecretStr(parts.geturl()) if parts else None


class WorkerSettings(Section):
    runs: PositiveInt = 2
    """How many runs one worker works on at once."""
    lease_seconds: PositiveFloat = 20
    """How long a silent worker keeps its jobs."""
    sweep_seconds: PositiveFloat = 1
    """How often the database is searched for jobs that are due."""
    retry_seconds: PositiveFloat = 5
    """The first wait after an outside system fails. Each later one doubles, up to 15 minutes."""
    poll_seconds: PositiveFloat = 300
    """How often GitHub is asked for deliveries that never arrived."""


class Retention(Section):
    days: PositiveFloat = 90
    """How long a change with no run under way is kept, with its runs, logs and receipts."""
    delivery_days: PositiveFloat = 14
    """How long deliveries are kept. Keep it longer than GitHub does, or old ones are taken for new."""
    cache_mb: PositiveInt = 20_480
    """The room on each worker for checkouts, toolchains and environment layers."""


class RepositorySettings(Policy):
    """One table under `[repositories]`."""

    model: ModelSettings = ModelSettings()


class Settings(Policy):
    """The policy keys at the top level hold for every repository."""

    home: Path
    database_url: str | None = None
    """A `postgresql://` address, for a fleet. Unset, the database is SQLite in `FIXBOX_HOME`."""
    broker_url: str | None = None
    """A `redis://` address, for a fleet. Unset, the broker is in each process's memory."""
    public_url: str | None = None
    """Where people and GitHub reach `fixbox serve`. Comments link to a run's page only if it is set."""
    log_format: Annotated[Literal["auto", "json", "text"], AnyCase] = "auto"
    """`auto` is text on a terminal, and JSON lines elsewhere."""
    ca_bundle: Path | None = None
    """A private CA for git, GitHub, Jira, the model and the gateway. Unset, `SSL_CERT_FILE` is used."""
    sandbox: SandboxSettings = SandboxSettings()
    model: ModelSettings = ModelSettings()
    gateway: GatewaySettings = GatewaySettings()
    github: GitHubSettings = GitHubSettings()
    jira: JiraSettings = JiraSettings()
    task: TaskSettings = TaskSettings()
    notify: NotifySettings = NotifySettings()
    worker: WorkerSettings = WorkerSettings()
    retention: Retention = Retention()
    repositories: dict[str, dict[str, Any]] = {}
    """Overrides of the policy and the model, by repository name or glob; later tables win."""

    @field_validator("broker_url")
    @classmethod
    def _known_broker(cls, url: str | None) -> str | None:
        if url is None or url.startswith("memory://"):
            return None
        if not url.startswith(("redis://", "rediss://", "redis+socket://", "amqp://", "amqps://")):
            raise ValueError("it must start with redis:// or rediss://")
        return url

    @property
    def policy(self) -> Policy:
        return Policy(**{key: getattr(self, key) for key in Policy.model_fields})

    @property
    def connected(self) -> bool:
        """Whether other people's text reaches this installation."""
        return self.github.app_id is not None or self.jira.url is not None

    def for_repository(self, repository: str) -> "Settings":
        """With that repository's model."""
        model = self.model
        for pattern, table in self.repositories.items():
            if "model" in table and fnmatchcase(repository.lower(), pattern.lower()):
                model = model.for_repository(ModelSettings.model_validate(table["model"]))
        return self.model_copy(update={"model": model})

    def models(self) -> dict[str | None, ModelSettings]:
        """The general model, then that of each table which sets one."""
        found: dict[str | None, ModelSettings] = {None: self.model}
        for pattern, table in self.repositories.items():
            if "model" in table:
                # As a name, the pattern meets the wider tables that it inherits from.
                wider = self.for_repository(pattern).model
                found[pattern] = wider.for_repository(ModelSettings.model_validate(table["model"]))
        return found

    def secrets(self) -> list[str]:
        """Our own credentials, to keep them out of logs and patches."""
        models = [each for model in self.models().values() for each in (model, model.fallback) if each]
        variables = (*SECRET_VARIABLES, "GH_TOKEN", *filter(None, (each.key_variable for each in models)))
        found = [os.environ.get(name, "").strip() for name in variables]
        found += _secrets_in(self.model_dump())
        for url in (self.database_url, self.broker_url):
            found.append(urlsplit(url or "").password or "")
        return [secret for secret in found if len(secret) >= SHORTEST_SECRET]


def _secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(item)
