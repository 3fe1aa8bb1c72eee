"""A repository's default branch, set up as a run would have it, for commands that start no run."""

from collections.abc import Callable

from pipeline.environment.environments import DEFAULT_ORIGIN, Environment
from pipeline.environment.setup_log import SetupLog
from pipeline.ports import Forge
from pipeline.services import Runtime


def set_up(
    runtime: Runtime,
    forge: Forge,
    progress: Callable[[str], None],
    *,
    no_setup: bool = False,
    log: SetupLog | None = None,
    check: Callable[[], None] = lambda: None,
) -> Environment:
    base = forge.fetch_branch(forge.default_branch(), check)
    resolved = forge.policy_at(base)
    log = log or SetupLog(progress)
    log.note(*resolved.notes())
    return runtime.environments.prepare(
        repository=forge.repository.name,
        mirror=forge.mirror,
        remote=forge.remote(),
        token_for=forge.token_for,
        base=base,
        branch="fixbox/workbench",
        policy=resolved.policy,
        origin=DEFAULT_ORIGIN,
        no_setup=no_setup,
        progress=progress,
        check=check,
        log=log,
    )
