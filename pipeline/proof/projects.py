"""Which of a monorepo's projects a patch has to be tested in, and why."""

from collections.abc import Sequence

from pipeline.environment.environment import Environment
from pipeline.environment.recipe import Project
from pipeline.proof.findings import names
from pipeline.proof.reports.report import plain
from pipeline.proof.split import Split
from pipeline.runs.evidence import SuiteResult

_MOST_REASONS = 10


def projects_to_run(
    environment: Environment, split: Split, before: SuiteResult, must_fix: Sequence[str]
) -> list[Project]:
    paths = {project.path for project in environment.recipe.touched_by(split.source + split.tests)}
    paths |= {before.cases[test].project for test in must_fix if test in before.cases}
    return [project for project in environment.recipe.projects if project.path in paths]


def which_projects(environment: Environment, split: Split, ran: Sequence[Project]) -> str:
    recipe, paths = environment.recipe, split.source + split.tests
    changed = {owner.path for path in paths if (owner := recipe.project_of(path))}
    said = [f"Projects tested: {names([project.path for project in ran if project.test])}."]
    untouched = [project for project in ran if project.test and project.path not in changed]
    if untouched and (shared := [path for path in paths if recipe.is_shared(path)]):
        said.append(f"Any of them may depend on {names(shared)}, outside them all.")
    else:
        said += [_why(project, changed) for project in untouched[:_MOST_REASONS]]
        said += [f"Likewise {len(untouched) - _MOST_REASONS} more."] * (len(untouched) > _MOST_REASONS)
    if others := [project.path for project in recipe.projects if project.test and project not in ran]:
        said.append(f"Not touched by the patch, and not tested: {names(others)}.")
    return plain(" ".join(said))


def _why(project: Project, changed: set[str]) -> str:
    if needed := [path for path in project.depends_on if path in changed]:
        return f"{project.path} depends on {names(needed)}, which the patch changes."
    if near := [path for path in project.uses if path in changed]:
        return f"{project.path} shares a workspace with {names(near)}, which the patch changes."
    return f"{project.path} has a failure to repair."
