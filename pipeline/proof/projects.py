"""Which of a monorepo's projects a patch has to be tested in, and why."""

from collections.abc import Sequence

from pipeline.environment.environment import Environment
from pipeline.environment.recipe import Project
from pipeline.proof.findings import names
from pipeline.proof.split import Split
from pipeline.runs.evidence import SuiteResult


def projects_to_run(
    environment: Environment, split: Split, before: SuiteResult, must_fix: Sequence[str]
) -> list[Project]:
    paths = {project.path for project in environment.recipe.touched_by(split.source + split.tests)}
    paths |= {before.cases[test].project for test in must_fix if test in before.cases}
    return [project for project in environment.recipe.projects if project.path in paths]


def which_projects(environment: Environment, split: Split, ran: Sequence[Project]) -> str:
    note = f"Projects tested: {names([project.path for project in ran])}."
    others = [project.path for project in environment.recipe.projects if project not in ran]
    return f"{note} Not touched by the patch, and not tested: {names(others)}." if others else note
