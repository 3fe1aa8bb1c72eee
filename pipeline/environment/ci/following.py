"""Adds what CI says to a detected recipe. Where that is in doubt the guess stays, and a note says so."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipeline.config.policy import Commands, Policy
from pipeline.environment.ci.commands import CiCommand, commands_of, from_folder
from pipeline.environment.ci.linting import with_linters
from pipeline.environment.ci.surroundings import Surroundings, surroundings_of
from pipeline.environment.ci.testing import TestingJob, jobs_testing, stack_tested_by
from pipeline.environment.ci_jobs import Ci
from pipeline.environment.detect import detect
from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.stack import Stacks
from pipeline.environment.toolchain_wishes import known_tools
from pipeline.environment.toolchains.tool import Wish
from pipeline.sandbox.errors import printable

_NO_EFFECT = r"(set|ls|pwd|env|printenv|sleep|which|true)( [^>]*)?|(echo|cat) [^>]*|\S+ (--)?version"
_SAME_AS_DETECTED = r"\S+( -m \S+| (run )?test| run| \S+\.py test)?( -[vq]+| --verbose| \./\.\.\.)*"
_MAX_VERSIONS = 12
_MAX_FOLDERS = 8


def following_ci(recipe: Recipe, ci: Ci, root: Folder, policy: Policy, stacks: Stacks) -> Recipe:
    jobs = [(job, commands_of(job, stacks)) for job in ci.jobs]
    recipe = _where_ci_tests(recipe, [one for _, commands in jobs for one in commands], root, policy, stacks)
    linted, followed, unfollowed = with_linters(recipe.projects, jobs, root, stacks)
    projects, services = [], list(recipe.services)
    for project in linted:
        if found := jobs_testing(project, jobs, recipe.projects, stacks):
            around = surroundings_of(found[0], project, root, stacks, policy.services)
            services += around.services if project.test else []
            wishes = (*project.wishes, *_versions(project, found, stacks))
            project = replace(project, wishes=wishes)
            project = (
                _following(project, found[0], around, followed, root, stacks) if project.test else project
            )
        projects.append(project)
    notes = list(ci.notes)
    if unfollowed:
        notes.append(f"These checks of CI's are not run: {_listed(unfollowed)}. To run them, set `lint`.")
    if ci.jobs and not any(stack_tested_by(one, stacks) is not None for _, each in jobs for one in each):
        notes.append("No job in CI is known to run tests on Linux, so the setup is guessed.")
    projects[0] = replace(projects[0], notes=(*projects[0].notes, *notes))
    return replace(recipe, projects=tuple(projects), services=tuple(dict.fromkeys(services)))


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
    tools = known_tools(stacks)
    own = {name for tool in stacks.named(project.stack).tools[:1] for name in (tool.name, *tool.runs_on)}
    for name in found[0].versions:
        tool = tools.get(name)
        if tool and (name in own or project.words.intersection(tool.programs)):
            stated = dict.fromkeys(one.versions.get(name, "") for one in found)
            readable = [version for version in stated if version and tool.range_of(version)]
            if any(tool.range_of(version) == tool.range_of("*") for version in readable):
                continue
            numbers = [tool.in_numbers(version.lower()) for version in readable[-_MAX_VERSIONS:]]
            yield Wish(name, " || ".join(numbers) or found[0].versions[name], found[0].job.file)


def _following(
    project: Project,
    found: TestingJob,
    around: Surroundings,
    linted: Sequence[CiCommand],
    root: Folder,
    stacks: Stacks,
) -> Project:
    steps, left_out = list(around.commands), []
    # Preparation may point the tests at the very server that is missing.
    may_prepare = "build" not in project.given and not around.lacking
    before = found.before
    project = _with_options(project, found, stacks)
    for index, command in enumerate(found.commands):
        if command in linted or _is_covered(command, project, stacks):
            continue
        if command is found.test:
            known = stack_tested_by(command, stacks) and command.matches(_SAME_AS_DETECTED)
            ours = {*command.words} - {"-v", "--verbose"} <= {*(project.test or "").split()}
            same = (known or ours) and command.folder == project.path
            left_out += [] if same or "test" in project.given else [command.text]
        elif index < len(before) and may_prepare and _prepares(command, project, root, stacks):
            own = around.usable(command.variables, stacks).items() - around.variables.items()
            assignments = "".join(f"{name}={shlex.quote(value)} " for name, value in sorted(own))
            steps.append(from_folder(project.path, command.folder, assignments + _bare(command)))
        else:
            left_out.append(command.step.name)
    # If the tests need a step and it fails, they say so themselves.
    build = [f"({step} || true)" for step in dict.fromkeys(steps) if "build" not in project.given]
    return replace(
        project,
        build=" && ".join(filter(None, [*build, project.build])) or None,
        variables=tuple(around.variables.items()),
        wishes=(*project.wishes, *around.wishes),
        detected_from=(*project.detected_from, found.job.file),
        notes=(*project.notes, *_note(project, found, left_out, around)),
    )


def _with_options(project: Project, found: TestingJob, stacks: Stacks) -> Project:
    """What the options bring in may need a release or a system library that the job has and we lack."""
    needs_more = any("nightly" in one for one in found.versions.values()) or any(
        {"apt", "apt-get"} & {*one.words} for one in found.before
    )
    if needs_more or found.job.services or "test" in project.given:
        return project
    habits = stacks.named(project.stack).ci
    here = (one.words for one in found.commands if one.plain and one.folder == project.path)
    options = max(map(habits.options_in, here), key=len, default=[])
    return replace(project, test=f"{project.test} {shlex.join(options)}") if options else project


def _is_covered(command: CiCommand, project: Project, stacks: Stacks) -> bool:
    """Whether the recipe does the same already, or nothing would come of it."""
    step = command.step
    if not command.text:
        ours = {*known_tools(stacks), *project.words}
        return not step.doubt and bool(ours.intersection(step.versions))
    said = {word.strip("()") for word in " ".join([project.setup or "", project.build or ""]).split()}
    return (
        command.matches(_NO_EFFECT)
        or any(command.matches(stack.ci.installs) for stack in stacks if stack.name == project.stack)
        or (len(command.words) > 1 and said.issuperset(command.words))
    )


def _prepares(command: CiCommand, project: Project, root: Folder, stacks: Stacks) -> bool:
    if not command.plain:
        return False
    if command.matches(stacks.named(project.stack).ci.prepares):
        return project.holds(command.folder)
    program, *arguments = command.words or ("",)
    paths = [posixpath.normpath(posixpath.join(command.folder, word)) for word in arguments if word != "-p"]
    if not paths or any(re.match(r"/|\.\.|(.*/)?([-~]|\.git(/|$))", path) for path in paths):
        return False
    # A tracked file that is written over would turn up in every patch.
    if program == "cp" and len(paths) == 2:
        return paths[0] in root.entries and paths[1] not in root.entries and not (root / paths[1]).entries
    return program in ("mkdir", "touch") and not any(path in root.entries for path in paths)


def _bare(command: CiCommand) -> str:
    """Without a launcher: the project's tools are on the PATH already."""
    return re.sub(r"^(uv|poetry|pipenv|pdm) run ", "", command.text)


def _note(project: Project, found: TestingJob, steps: Sequence[str], around: Surroundings) -> list[str]:
    kinds = {
        "steps": steps,
        "services": [service.image for service in around.lacking],
        "variables": around.left_out,
    }
    parts = "; ".join(f"{kind} {_listed(names)}" for kind, names in kinds.items() if names)
    job = f"the job {_listed([found.job.name])} in {printable(found.job.file)}"
    remedy = f"If the tests need them, set `setup`, `test`, `services` or {project.setting('build')}."
    return [f"Left out of {job}: {parts}. {remedy}"] if parts else []


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(printable(f"`{name[:70].replace('`', '')}`") for name in names))
