"""How one language's commands look in CI."""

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
    prepares = NOTHING
    """Commands that are quick, need no network and can be repeated before every test run."""
    reserved = NOTHING
    """The names of variables that steer this language's installer, loader or test runner."""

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
