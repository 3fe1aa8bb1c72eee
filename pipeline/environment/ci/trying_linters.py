"""Installs what CI adds to setup. Each linter is tried once, so that only one that works can block."""

from collections.abc import Mapping
from dataclasses import replace

from pipeline.environment.recipe import Linter, Project, Recipe
from pipeline.environment.stack import Installing, Stacks
from pipeline.sandbox.errors import printable

_NOT_FOUND = (126, 127)


def install_extras(installing: Installing, recipe: Recipe) -> None:
    """The tests may need none of it, so a failure is only a note."""
    for project in recipe.projects:
        for command in project.extra_setup:
            installing.progress(f"Installing as CI does: {command}")
            if (result := installing.run(project, command)).status:
                why = result.cap or " ".join(result.output.split())[-200:]
                remedy = f"If the tests need it, set {project.setting('setup')}."
                installing.note(f"CI's {printable(f'`{command}` failed ({why})')}. {remedy}")


def install_linters(installing: Installing, recipe: Recipe, stacks: Stacks) -> None:
    """A failure shows when the linter is tried."""
    for project in recipe.projects:
        for linter in {linter.program: linter for linter in project.linters if linter.package}.values():
            if installing.run(project, f"{linter.program} --version").status:
                installing.progress(f"Installing {linter.package}")
                stacks.named(project.stack).install_linter(installing, project, linter)


def try_linters(installing: Installing, recipe: Recipe) -> dict[str, bool]:
    """Those that do not pass, each with whether it ran to its end."""
    failing = {}
    for project in recipe.projects:
        for linter in project.linters:
            installing.progress(f"Trying {linter.check}")
            result = installing.run(
                project, f"command -v {linter.program} >/dev/null || exit 127; {linter.check}"
            )
            if result.status:
                failing[_key(project, linter)] = not result.cap and result.status not in _NOT_FOUND
    return failing


def with_working_linters(
    recipe: Recipe, failing: Mapping[str, bool] | None, *, on_a_change: bool
) -> tuple[Recipe, list[str]]:
    """`failing` is None where setup did not run. Also returns a note for each linter that is dropped.

    A linter that failed on a change's own commit stays, since that may be the change's fault. It does not
    get to fix anything, in case it is not.
    """
    projects, notes = [], []
    for project in recipe.projects:
        kept = []
        for linter in project.linters if failing is not None else ():
            ran = (failing or {}).get(_key(project, linter))
            if ran is None or (ran and on_a_change):
                kept.append(linter if ran is None else replace(linter, fix=""))
                continue
            why = "it failed before any patch" if ran else "it could not be installed or did not finish"
            remedy = f"to run it anyway, set {project.setting('lint')}"
            notes.append(f"CI's {printable(f'`{linter.check}`')} is not run, because {why}; {remedy}.")
        projects.append(project.linted_by(kept) if project.linters else project)
    return replace(recipe, projects=tuple(projects)), notes


def _key(project: Project, linter: Linter) -> str:
    return f"{project.path}: {linter.check}"
