"""A repository's default branch, set up as a run would have it, for commands that start no run."""

from collections.abc import Callable

from pipeline.environment.environments import DEFAULT_ORIGIN, Environment
from pipeline.ports import Forge
from pipeline.services import Runtime


def set_up(
    runtime: Runtime, forge: Forge, progress: Callable[[str], None], *, no_setup: bool = False
) -> Environment:
    base = forge.fetch_branch(forge.default_branch())
    resolved = forge.policy_at(base)
    for note in resolved.notes():
        progress(note)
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
    )
