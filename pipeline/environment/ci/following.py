"""Adds what CI says to a detected recipe. Where that is in doubt the guess stays, and a note says so."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipeline.config.policy import Commands, Policy
from pipeline.environment.ci import notes
from pipeline.environment.ci.adopting import runs_already, with_options, with_test_of
from pipeline.environment.ci.commands import (
    CiCommand,
    from_folder,
    has_no_effect,
    looks_like_a_check,
    may_check,
)
from pipeline.environment.ci.linting import with_linters
from pipeline.environment.ci.surroundings import Surroundings, surroundings_of
from pipeline.environment.ci.testing import TestingJob, jobs_testing, stack_tested_by
from pipeline.environment.ci.unfolding import Unfolder
from pipeline.environment.ci_jobs import Ci, CiJob
from pipeline.environment.detect import detect
from pipeline.environment.detection.folder import Folder
from pipeline.environment.manifests import manifests_among
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.stack import Stacks
from pipeline.environment.toolchain_wishes import known_tools
from pipeline.environment.toolchains.tool import Wish

_GIT_SETTINGS = r"git config --global (user\.(name|email)|init\.defaultBranch) .+"
_DATABASE_CLIENTS = r"(createuser|createdb|psql) .+"
_MAX_VERSIONS = 12
_MAX_FOLDERS = 8


def following_ci(recipe: Recipe, ci: Ci, root: Folder, policy: Policy, stacks: Stacks) -> Recipe:
    unfolder = Unfolder(root, stacks)
    jobs = [(job, unfolder.commands_of(job)) for job in ci.jobs if not unfolder.is_exhausted]
    said = list(ci.notes)
    if unfolder.is_exhausted:
        jobs.pop()
        said.append(f"Only the first {len(jobs)} jobs in CI are followed, because they run so many commands.")
    every = [one for _, commands in jobs for one in commands]
    recipe = _where_ci_tests(recipe, every, root, policy, stacks)
    projects, linted = with_linters(recipe.projects, jobs, unfolder.folder_at, stacks)
    services, followed = list(recipe.services), []
    for index, project in enumerate(projects):
        if not (found := jobs_testing(project, jobs, recipe.projects, stacks)):
            continue
        project = replace(project, wishes=(*project.wishes, *_versions(project, found, stacks)))
        if not any(one.test for one in recipe.projects):
            project = with_test_of(found, project, root / project.path, stacks)
        if project.test:
            around = surroundings_of(found[0], project, root, stacks, policy.services)
            services += around.services
            project = _following(project, found, around, projects, root, stacks)
            followed.append(found[0])
        projects[index] = project
    if not any(project.lint or project.autofix for project in recipe.projects):
        said += notes.about_checks(_unfollowed_checks(jobs, followed, linted, projects, stacks))
    if jobs and all(stack_tested_by(one, stacks) is None for one in every):
        said.append("No job in CI is known to run tests on Linux, so the setup is guessed.")
    projects[0] = replace(projects[0], notes=(*projects[0].notes, *said))
    return replace(recipe, projects=tuple(projects), services=tuple(dict.fromkeys(services)))


def _unfollowed_checks(
    jobs: Sequence[tuple[CiJob, Sequence[CiCommand]]],
    followed: Sequence[TestingJob],
    linted: set[tuple[str, str]],
    projects: Sequence[Project],
    stacks: Stacks,
) -> list[str]:
    """What looks like a check in any job, and whatever comes after the tests in a job that is followed."""
    after = {id(one) for found in followed for one in found.commands[len(found.before) :]}
    first_rows = {(job.file, job.name): commands for job, commands in reversed(jobs)}
    first_rows |= {(found.job.file, found.job.name): found.commands for found in followed}
    names = []
    for commands in reversed(first_rows.values()):
        left_out = [
            one
            for one in commands
            if (may_check(one) if id(one) in after else looks_like_a_check(one)) and not one.step.may_fail
            if (one.folder, one.text) not in linted and stack_tested_by(one, stacks) is None
            if not _is_covered(one, projects, stacks)
        ]
        names += notes.names_of(left_out, commands)
    return names


def _where_ci_tests(
    recipe: Recipe, commands: Sequence[CiCommand], root: Folder, policy: Policy, stacks: Stacks
) -> Recipe:
    """If detection found no tests, it looks again in the folders where CI runs some."""
    if policy.projects or any(project.test or project.given for project in recipe.projects):
        return recipe
    folders = {one.folder for one in commands if one.plain and stack_tested_by(one, stacks)} - {"."}
    found = [path for path in sorted(folders)[:_MAX_FOLDERS] if (root / path).entries]
    again = detect(root, policy.model_copy(update={"projects": dict.fromkeys(found, Commands())}), stacks)
    return again if any(project.test for project in again.projects) else recipe


def _versions(project: Project, found: Sequence[TestingJob], stacks: Stacks) -> Iterable[Wish]:
    """Any version that CI tests on will do, so a matrix seldom costs a download."""
    tools, file = known_tools(stacks), found[0].job.file
    own = {name for tool in stacks.named(project.stack).tools[:1] for name in (tool.name, *tool.runs_on)}
    # Whether or not its version can be read, CI fetches a late release.
    unsaid = own & {name for command in found[0].before for name in command.step.versions}
    for name in found[0].versions:
        tool = tools.get(name)
        if tool and (name in own or project.words.intersection(tool.programs)):
            stated = dict.fromkeys(one.versions.get(name, "") for one in found)
            readable = [version for version in stated if version and tool.range_of(version)]
            if any(tool.range_of(version) == tool.range_of("*") for version in readable):
                continue
            numbers = [tool.in_numbers(version.lower()) for version in readable[-_MAX_VERSIONS:]]
            yield Wish(
                name, " || ".join(numbers) or found[0].versions[name], file, from_ci=tool.patches_matter
            )
            unsaid.discard(name)
    yield from (Wish(name, "*", file, "default", True) for name in unsaid if tools[name].patches_matter)


def _following(
    project: Project,
    found: Sequence[TestingJob],
    around: Surroundings,
    projects: Sequence[Project],
    root: Folder,
    stacks: Stacks,
) -> Project:
    first, folder, habits = found[0], root / project.path, stacks.named(project.stack).ci
    rows = [one for one in found if (one.job.file, one.job.name) == (first.job.file, first.job.name)]
    # Preparation may point the tests at the very server that is missing.
    may_prepare = "build" not in project.given and not around.lacking
    in_each_row = [
        {one.text for one in commands} for commands in {id(row.job): row.commands for row in rows}.values()
    ]
    steps, left_out = list(around.commands), []
    for command in (*first.before, first.test):
        if command is not first.test and (
            looks_like_a_check(command) or _is_covered(command, projects, stacks)
        ):
            continue
        # What one row installs may not suit the version that is taken from another.
        common = all(command.text in texts for texts in in_each_row)
        here = command.plain and common and command.folder == project.path
        if doing := here and habits.doing_too(command.text, project, folder):
            project = doing
        elif may_prepare and _prepares(command, project, around, root, stacks):
            own = around.usable(command.variables, stacks).items() - around.variables.items()
            assignments = "".join(f"{name}={shlex.quote(value)} " for name, value in sorted(own))
            steps.append(from_folder(project.path, command.folder, assignments + _bare(command)))
        elif stack_tested_by(command, stacks) is None:
            left_out.append(command)
    project = with_options(with_test_of(found, project, folder, stacks), first, stacks)
    running = [
        runs_already(one, root / one.path, stacks)
        for one in (project, *projects)
        if one is project or one.path != project.path
    ]
    other_tests = [one.test for one in found if not any(runs(one.test) for runs in running)]
    said = notes.about_preparation(project, first.job, notes.names_of(left_out, first.commands), around)
    if "test" not in project.given:
        said += notes.about_tests(project, other_tests, beside_others=len(other_tests) < len(found))
    # If the tests need a step and it fails, they say so themselves.
    build = [f"({step} || true)" for step in dict.fromkeys(steps) if "build" not in project.given]
    return replace(
        project,
        build=" && ".join(filter(None, [*build, project.build])) or None,
        variables=tuple((dict(project.variables) | around.variables).items()),
        wishes=(*project.wishes, *around.wishes),
        detected_from=(*project.detected_from, first.job.file),
        notes=(*project.notes, *said),
    )


def _is_covered(command: CiCommand, projects: Sequence[Project], stacks: Stacks) -> bool:
    """Whether the recipe does the same already, or nothing would come of it."""
    step = command.step
    if not command.text:
        ours = {*known_tools(stacks), *(word for project in projects for word in project.words)}
        ours.update(name for project in projects for name in stacks.named(project.stack).ci.installers)
        return not step.doubt and bool(ours.intersection(step.versions))
    idle = has_no_effect(command) or any(command.matches(stack.ci.idles) for stack in stacks)
    return idle or any(
        command.matches(stacks.named(project.stack).ci.installs) or _is_part_of(project, command)
        for project in projects
    )


def _is_part_of(project: Project, command: CiCommand) -> bool:
    """Whether one of the project's commands has all of this one's words."""
    steps = re.split(r"&&|\|\||[()]", " && ".join(filter(None, [project.setup, project.build, project.test])))
    words = set(command.text.split())
    return any(words == set(step.split()) or (len(words) > 1 and words < set(step.split())) for step in steps)


def _prepares(
    command: CiCommand, project: Project, around: Surroundings, root: Folder, stacks: Stacks
) -> bool:
    if not command.plain:
        return False
    if command.matches(_GIT_SETTINGS):
        return True
    if command.matches(_DATABASE_CLIENTS):
        return any(port == "5432" for _, port in around.given)
    if command.matches(stacks.named(project.stack).ci.prepares):
        return project.holds(command.folder)
    program, *arguments = command.words or ("",)
    paths = [posixpath.normpath(posixpath.join(command.folder, word)) for word in arguments if word != "-p"]
    if not paths or any(re.match(r"/|\.\.|(.*/)?([-~]|\.git(/|$))", path) for path in paths):
        return False
    if manifests_among(paths[-1:], stacks):
        return False  # setup has not installed from it
    # A tracked file that is written over would turn up in every patch.
    if program == "cp" and len(paths) == 2:
        return paths[0] in root.entries and paths[1] not in root.entries and not (root / paths[1]).entries
    return program in ("mkdir", "touch") and not any(path in root.entries for path in paths)


def _bare(command: CiCommand) -> str:
    """Without a launcher: the project's tools are on the PATH already."""
    return re.sub(r"^(uv|poetry|pipenv|pdm) run ", "", command.text)
