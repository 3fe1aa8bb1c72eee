"""A repository's default branch, set up as a run would have it, for commands that start no run."""

from collections.abc import Callable

from pipeline.environment.environments import DEFAULT_ORIGIN, Environment
from pipeline.ports import Place
from pipeline.services import Workshop


def set_up(
    workshop: Workshop, place: Place, progress: Callable[[str], None], *, no_setup: bool = False
) -> Environment:
    base = place.fetch_branch(place.default_branch())
    resolved = place.policy_at(base)
    for note in resolved.notes():
        progress(note)
    return workshop.environments.prepare(
        repository=place.repository.name,
        mirror=place.mirror,
        remote=place.remote(),
        token_for=place.token_for,
        base=base,
        branch="fixbox/workbench",
        policy=resolved.policy,
        origin=DEFAULT_ORIGIN,
        no_setup=no_setup,
        progress=progress,
    )
