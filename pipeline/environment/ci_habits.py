"""How one language's commands look in CI."""

import re
from collections.abc import Sequence

from pipeline.environment.ci_jobs import CiStep
from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Linter, Project

NOTHING = r"(?!)"


class CiHabits:
    """A pattern of a command matches all of it, less its variables, launcher and program's folder."""

    tests = NOTHING
    """Commands that test, beside those that start one of the stack's runners."""
    installs = NOTHING
    """Commands that the detected `setup` stands in for."""
    idles = NOTHING
    """Commands that only print, or set an installer's own options."""
    prepares = NOTHING
    """Commands that are quick, need no network and can be repeated before every test run."""
    reserved = NOTHING
    """The names of variables that steer this language's installer, loader or test runner."""
    installers: tuple[str, ...] = ()
    """Package managers that CI may set up, and for which the detected `setup` has its own."""

    def has_client(self, server: str, project: Project, folder: Folder) -> bool:
        """Whether setup installs what the tests need to talk to a server."""
        return True

    def variables_in(self, test: Sequence[str]) -> dict[str, str]:
        """The options of a test command that a variable can carry as well."""
        return {}

    def options_in(self, test: Sequence[str]) -> list[str]:
        """The options of a test command that bring more tests in, and that the detected one can take."""
        return []

    def linters_in(self, command: str, folder: Folder, job_text: str) -> list[Linter | None]:
        """What a command checks, with None for a part that is not understood. `job_text` may pin versions."""
        return []

    def command_of(self, step: CiStep) -> str:
        """A plain command for a ready-made step, or for a script whose usual forms need a shell to read."""
        return ""

    def unfolded(self, command: str, folder: Folder) -> list[str]:
        """The scripts that a call of this language's task runner comes to, each in a shell of its own."""
        return []

    def command_of_hook(self, hook: str, version: str, arguments: str) -> str:
        """A command that checks what one of pre-commit's hooks does."""
        return ""

    def plain_test(self, command: str, project: Project, folder: Folder) -> str | None:
        """A test command as it would run here, less reports and coverage. None if that is not known."""
        return None

    def doing_too(self, command: str, project: Project, folder: Folder) -> Project | None:
        """The project, set up or built so that it does what this command does. None if it cannot be."""
        return None


def sifted(arguments: Sequence[str], *, kept: str, dropped: str, valued: str) -> list[str] | None:
    """Paths and the `kept` options. None if an option is neither kept nor dropped.

    Each is a pattern of options' names. A `valued` one takes the next word, unless it has an `=`.
    """
    found, words = [], list(arguments)
    while words:
        word = words.pop(0)
        name = word.partition("=")[0]
        has_value = name == word and re.fullmatch(valued, name) and words and not words[0].startswith("-")
        whole = [word, words.pop(0)] if has_value else [word]
        if not word.startswith("-") or re.fullmatch(kept, name):
            found += whole
        elif not re.fullmatch(dropped, name):
            return None
    return found
