"""Settings in, working parts out. Heavy libraries are imported only by the parts that are used."""

import os
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from pipeline.config.loading import load_settings
from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.runs.change import Change, Options
from pipeline.services import Services, Workshop
from pipeline.store.store import Store

if TYPE_CHECKING:
    from pipeline.environment.stack import Stacks
    from pipeline.fixers.contract import Fixer
    from pipeline.github.client.connection import GitHub
    from pipeline.jira.client.connection import Jira

STACKS = [
    "pipeline.stacks.python.stack:Python",
    "pipeline.stacks.node.stack:Node",
    "pipeline.stacks.cargo.stack:Cargo",
    "pipeline.stacks.go.stack:Go",
]


@cache
def stacks() -> "Stacks":
    from pipeline.environment.stack import Stacks

    return Stacks(resolve_name(name)() for name in STACKS)


def make_fixer(settings: Settings) -> "Fixer":
    from pipeline.fixers.choose import choose_fixer

    return choose_fixer(settings, lambda: resolve_name("pipeline.stacks.python.search.fixer:SearchFixer")())


def wire(settings: Settings) -> Services:
    @cache
    def shared() -> Workshop:
        return make_workshop(settings, service=settings.connected)

    def workshop(change: Change | None) -> Workshop:
        if change is None or change.source != "cli":
            return shared()
        return for_command_line(change.options)

    @cache
    def for_command_line(options: Options) -> Workshop:
        return make_workshop(settings_with(options), service=False)

    @cache
    def personal_github() -> "GitHub":
        if not (token := os.environ.get("GH_TOKEN")):
            raise UsageError("GH_TOKEN is not set; export a personal access token for this repository.")
        return _github(settings, token)

    @cache
    def jira() -> "Jira":
        from pipeline.jira.client.connection import Jira

        return Jira(settings)

    app = _github(settings, None) if settings.github.app_id is not None else None
    return Services(settings, Store(settings), app, personal_github, workshop, jira)


def settings_with(options: Options) -> Settings:
    """The operator's settings, under what they typed on the command line."""
    typed: dict[str, dict[str, Any]] = {
        "sandbox": {"backend": options.sandbox},
        "model": {"name": options.model, "url": options.model_url},
    }
    return load_settings(
        {table: {key: value for key, value in keys.items() if value} for table, keys in typed.items()}
    )


def make_workshop(settings: Settings, *, service: bool) -> Workshop:
    from pipeline.environment.environments import Environments
    from pipeline.sandbox.sandboxes import Sandboxes

    sandboxes = Sandboxes(settings, service=service)
    return Workshop(
        settings, sandboxes, Environments(settings, sandboxes, stacks()), lambda: make_fixer(settings)
    )


def _github(settings: Settings, token: str | None) -> "GitHub":
    from pipeline.github.client.connection import GitHub

    return GitHub(settings, token)
