"""A repository that works on Fixbox's guesses must not stop working because it has CI."""

from collections.abc import Callable

from pipeline.environment.cache import Held, cache_key
from pipeline.environment.environment import Environment
from pipeline.environment.setup_failure import SetupFailed
from pipeline.environment.setup_log import SetupLog
from pipeline.environment.survey import Survey
from pipeline.environment.toolchain_supply import MissingToolchain


def or_as_guessed(
    set_up: Callable[[Survey], Environment],
    survey_of: Callable[[bool], Survey],
    toolchains_of: Callable[[Survey], object],
    checkout: Held,
    log: SetupLog,
) -> Environment:
    """Sets up as CI says. If that fails on other tools than the guess would use, tries the guess."""
    found, said = survey_of(True), len(log.notes)
    name = f"ci-set-aside-{cache_key(repr(found))}"
    if note := checkout.recall(name):
        log.note(note.decode())
        return set_up(survey_of(False))
    try:
        return set_up(found)
    except (SetupFailed, MissingToolchain) as error:
        guess = survey_of(False)
        same_servers = guess.recipe.services == found.recipe.services
        if guess == found or (same_servers and toolchains_of(guess) == toolchains_of(found)):
            raise
        # The notes so far describe a recipe that is no longer used.
        del log.notes[said:]
        log.note(why := f"CI is not followed, because setup failed with its versions or services: {error}")
        environment = set_up(guess)
        # A missing tool is quick to find out again, and an operator may supply it at any time.
        if isinstance(error, SetupFailed):
            checkout.remember(name, why.encode())
        return environment
