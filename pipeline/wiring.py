"""Settings in, working parts out. Heavy libraries are imported only by the parts that are used."""

import os
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from pipeline.config.loading import load_settings
from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.local import LocalForge, locate_local
from pipeline.ports import Forge, Source
from pipeline.runs.change import Change, Options, Repository
from pipeline.services import Runtime, Services
from pipeline.store.store import Store

if TYPE_CHECKING:
    from pipeline.environment.ci_jobs import Ci
    from pipeline.environment.detection.folder import Folder
    from pipeline.environment.stack import Stacks
    from pipeline.fixers.contract import Fixer
    from pipeline.github.client.connection import GitHub

STACKS = [
    "pipeline.stacks.python.stack:Python",
    "pipeline.stacks.node.stack:Node",
    "pipeline.stacks.cargo.stack:Cargo",
    "pipeline.stacks.go.stack:Go",
    "pipeline.stacks.jvm.stack:Maven",
    "pipeline.stacks.jvm.stack:Gradle",
]


@cache
def stacks() -> "Stacks":
    from pipeline.environment.stack import Stacks

    return Stacks(resolve_name(name)() for name in STACKS)


def read_ci(root: "Folder") -> "Ci":
    """For a local repository too: its workflows say how it is tested, wherever it is checked out."""
    from pipeline.github.workflows.reader import read_workflows

    return read_workflows(root)


def make_fixer(settings: Settings) -> "Fixer":
    from pipeline.fixers.choose import choose_fixer

    return choose_fixer(settings, lambda: resolve_name("pipeline.stacks.python.search.fixer:SearchFixer")())


def wire(settings: Settings) -> Services:
    app = _github(settings, None) if settings.github.app_id is not None else None

    @cache
    def personal_github() -> "GitHub":
        if not (token := os.environ.get("GH_TOKEN")):
            raise UsageError("GH_TOKEN is not set; export a personal access token for this repository.")
        return _github(settings, token)

    def open_forge(repository: Repository, options: Options) -> Forge:
        if repository.forge == "local":
            return LocalForge(settings, repository, options)
        from pipeline.github.forge import GitHubForge

        return GitHubForge(
            settings, repository, options, personal_github if options.personal_token else lambda: app
        )

    def locate(name: str) -> Repository:
        if name.startswith("/"):
            return locate_local(name)
        from pipeline.github.forge import locate_on_github

        return locate_on_github(services, name)

    @cache
    def github() -> Source:
        from pipeline.github.source import GitHubSource

        return GitHubSource(services, app)

    @cache
    def jira() -> Source:
        from pipeline.jira.source import JiraSource

        return JiraSource(services)

    def task() -> Source:
        from pipeline.task import TaskSource

        return TaskSource(services)

    @cache
    def runtime_for(typed: Options | None) -> Runtime:
        if typed is None:
            return make_runtime(settings, service=settings.connected)
        return make_runtime(settings_with(typed), service=False)

    def runtime(change: Change | None) -> Runtime:
        return runtime_for(change.options if change and change.attended else None)

    polled = {"github": settings.worker.poll_seconds} if app else {}
    polled |= {"jira": settings.jira.poll_seconds} if settings.jira.polls else {}
    sources: dict[str, Callable[[], Source]] = {"github": github, "jira": jira, "task": task}
    services = Services(settings, Store(settings), runtime, open_forge, locate, sources, polled)
    return services


def github_app(services: Services) -> "GitHub | None":
    """The App, where one is set up."""
    if services.settings.github.app_id is None:
        return None
    from pipeline.github.source import GitHubSource

    source = services.sources["github"]()
    assert isinstance(source, GitHubSource)
    return source.app


def settings_with(options: Options) -> Settings:
    """The operator's settings, under what they typed on the command line."""
    typed: dict[str, dict[str, Any]] = {
        "sandbox": {"backend": options.sandbox},
        "model": {"name": options.model, "url": options.model_url},
    }
    return load_settings(
        {table: {key: value for key, value in keys.items() if value} for table, keys in typed.items()}
    )


def make_runtime(settings: Settings, *, service: bool) -> Runtime:
    from pipeline.environment.environments import Environments
    from pipeline.sandbox.sandboxes import Sandboxes

    sandboxes = Sandboxes(settings, service=service)
    return Runtime(
        settings,
        sandboxes,
        Environments(settings, sandboxes, stacks(), read_ci),
        lambda repository: make_fixer(settings.for_repository(repository)),
    )


def _github(settings: Settings, token: str | None) -> "GitHub":
    from pipeline.github.client.connection import GitHub

    return GitHub(settings, token)
