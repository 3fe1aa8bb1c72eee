"""Makes a repository's recipe: its settings, with whatever they leave unset detected."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pipeline.config.policy import Commands, Policy
from pipeline.environment.detection.folder import Folder
from pipeline.environment.example_variables import with_example
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.stack import Stacks, StackSetup
from pipeline.errors import UsageError

OTHER_BUILD_SYSTEMS = r"CMakeLists\.txt|Gemfile|composer\.json|mix\.exs|[^/]*\.sln"
_NO_PROJECT = re.compile(
    r"(^|/)(docs?|examples?|samples?|tests?|testdata|fixtures|bench\w*|scripts|tools)(/|$)"
)
_A_TEST = re.compile(r"(?i)(^|[/._-])(tests?|specs?)[/._-]")
_MAX_FOUND_PROJECTS = 8


def detect(root: Folder, policy: Policy, stacks: Stacks) -> Recipe:
    declared = {_folder(root, path): commands for path, commands in policy.projects.items()}
    has_commands = any(command is not None for command in (policy.setup, policy.build, policy.test))
    if not declared and not has_commands and not _is_a_project(root, stacks):
        declared = dict.fromkeys(_subprojects(root, stacks), Commands())
    shared = []
    if "." in declared:
        declared["."] = _under(policy, declared["."])
    elif not declared or policy.test is not None:
        declared = {".": policy, **declared}
    elif has_commands or policy.autofix or policy.lint:
        # Steps that the projects share. It has no tests of its own.
        shared = [_overridden(Project(), policy, stacks)]

    found = [_projects(root / path, commands, stacks) for path, commands in declared.items()]
    # What is declared for a package wins over what a root's script would make of it.
    projects = {project.path: project for project in (*shared, *(own for own, *_ in found))}
    for project in (project for _, *others in found for project in others):
        projects.setdefault(project.path, project)
    if not policy.projects and policy.test is None and list(projects) == ["."] and not projects["."].test:
        below = [
            project
            for path in _subprojects(root, stacks)
            for project in _projects(root / path, Commands(), stacks)
        ]
        projects |= {project.path: project for project in below if project.test}
    elif not policy.projects and policy.test is None and "." in declared:
        projects = _with_other_languages(projects, root, policy, stacks)
    if not policy.projects:
        projects = _installing_only_what_runs(projects)
    prepared = (with_example(one, root / one.path, stacks) for one in _sharing_the_build(projects))
    return Recipe(tuple(prepared), policy.services)


def _with_other_languages(
    projects: dict[str, Project], root: Folder, policy: Policy, stacks: Stacks
) -> dict[str, Project]:
    """The root's tests never reach a folder in another language, such as a backend beside a frontend."""
    own = projects["."]
    paths = _folders_with_manifests(root, Stacks(stack for stack in stacks if stack.name != own.stack))
    found = [project for path in paths for project in _projects(root / path, Commands(), stacks)]
    found = [project for project in found if project.stack != own.stack and project.path not in projects]
    tested = [project for project in found if project.test]
    notes = [note for project in found if not project.test for note in project.notes]
    added = {}
    for project in tested:
        # A root's own `setup` was written without these projects in mind.
        if (
            policy.setup is None
            and len(tested) <= _MAX_FOUND_PROJECTS
            and not stacks.named(project.stack).often_embedded
        ):
            added[project.path] = project
        else:
            notes.append(
                f"The {project.stack} tests in {project.path} are not run; list it and `.` under `projects`."
            )
    if tested:
        own = _projects(root, policy, stacks, apart=[project.path for project in tested])[0]
    return projects | {".": replace(own, notes=(*own.notes, *notes))} | added


def _installing_only_what_runs(projects: dict[str, Project]) -> dict[str, Project]:
    """A language with nothing to run here is not installed, so that its install cannot stop the rest."""
    running = {p.stack for p in projects.values() if p.test or p.lint or p.autofix or p.given}
    if not any(project.test for project in projects.values()):
        return projects
    return {
        path: p if p.stack in running else replace(p, setup=None, build=None) for path, p in projects.items()
    }


def _sharing_the_build(projects: dict[str, Project]) -> tuple[Project, ...]:
    """A build runs only before its own project's tests, so a root with none passes its build on."""
    root = projects.get(".")
    if root is None or root.test or not root.build or "build" not in root.given:
        return tuple(projects.values())

    def after_the_root(project: Project) -> Project:
        shared = f"(cd {posixpath.relpath('/', f'/{project.path}')} && {root.build})"
        return replace(project, build=" && ".join(filter(None, [shared, project.build])))

    return tuple(after_the_root(project) if project.test else project for project in projects.values())


def _folder(root: Folder, path: str) -> str:
    folder = posixpath.normpath(path)
    if folder != "." and not (root / folder).entries:
        raise UsageError(f"The project {path!r} is no folder of the repository; correct it under `projects`.")
    return folder


def _under(top: Commands, own: Commands) -> Commands:
    """Top-level keys win over [projects."."], since they carry the operator's word and the command line."""
    values = {key: value for key in Commands.model_fields if (value := getattr(top, key)) not in (None, ())}
    return own.model_copy(update=values | {"lint": tuple(dict.fromkeys((*top.lint, *own.lint)))})


def _projects(folder: Folder, given: Commands, stacks: Stacks, apart: Sequence[str] = ()) -> list[Project]:
    """The folder's own project, then any that it hands its tests to. `apart` are folders seen to already."""
    stack, *passed_over = _stacks_of(folder, given, stacks)
    fresh = folder / "."  # Choosing the stack read files that the project does not draw on.
    own, *others = stack.detect(fresh, given, stacks)
    passed_over = [other for other in passed_over if not apart or other.has_tests(folder.without(apart))]
    if passed_over and given.test is None:
        names = " and ".join(other.name for other in passed_over)
        note = f"The {stack.name} tests are run and the {names} tests are not; "
        note += f"set {own.setting('test')} to choose."
        own = replace(own, notes=(*own.notes, note))
    return [_overridden(_with_sources(own), given, stacks), *map(_with_sources, others)]


def _with_sources(project: Project) -> Project:
    sources = (posixpath.normpath(f"{project.path}/{name}") for name in project.detected_from)
    return replace(project, detected_from=tuple(dict.fromkeys(sources)))


def _overridden(found: Project, given: Commands, stacks: Stacks) -> Project:
    """An empty command turns a detected one off."""
    named = {key: value for key in ("setup", "build", "test") if (value := getattr(given, key)) is not None}
    commands: dict[str, Any] = {key: stacks.runnable(value.strip()) or None for key, value in named.items()}
    project = replace(
        found,
        **commands,
        report=given.report,
        autofix=tuple(map(stacks.runnable, given.autofix)),
        lint=tuple(map(stacks.runnable, given.lint)),
    )
    settled = "test" not in named and (stacks.named(found.stack).has_test_steps or found.runner != "other")
    return replace(
        project, given=tuple(named), runner=found.runner if settled else stacks.runner_of(project.test or "")
    )


def _stacks_of(folder: Folder, given: Commands, stacks: Stacks) -> list[StackSetup]:
    """The folder's stack, then any others that have tests there too."""
    if named := stacks.of_command(given.test or ""):
        return [named]
    found = [stack for stack in stacks if stack.has_manifest(folder)]
    tooling = [stack for stack in found if stack.is_only_tooling(folder)]
    if found == tooling:
        found += [stack for stack in stacks if stack not in found and stack.fits_without_manifest(folder)][:1]
    if len(found) < 2:
        return found or [StackSetup()]
    tested = [stack for stack in found if stack.has_tests(folder)]
    code = {stack: len(folder.matching(stack.sources)) for stack in found}
    # Static files and a formatter do not make a project; one helper script does not unmake it.
    if any(stack.has_application(folder) for stack in stacks):
        code |= dict.fromkeys(tooling, 0)
    # Whichever comes second is not run, and a browser client's small modules outnumber its server's.
    lost = {stack: code[stack] and _bytes_of_tests(folder, stack) for stack in tested}
    return sorted(tested, key=lambda stack: (lost[stack], code[stack]), reverse=True) or [
        max(found, key=code.__getitem__)
    ]


def _bytes_of_tests(folder: Folder, stack: StackSetup) -> int:
    paths = [path for path in folder.matching(stack.sources) if _A_TEST.search(path)]
    # A language whose tests stand beside its code is measured by all of it.
    return sum(folder.entries[path].size for path in paths or folder.matching(stack.sources))


def _is_a_project(root: Folder, stacks: Stacks) -> bool:
    return any(stack.is_a_project(root) for stack in stacks) or bool(root.matching(OTHER_BUILD_SYSTEMS))


def _subprojects(root: Folder, stacks: Stacks) -> list[str]:
    found = [] if root.matching(OTHER_BUILD_SYSTEMS) else _folders_with_manifests(root, stacks)
    if len(found) > _MAX_FOUND_PROJECTS:
        raise UsageError(f"The repository has {len(found)} projects; list those to test under `projects`.")
    return found


def _folders_with_manifests(root: Folder, stacks: Stacks) -> list[str]:
    """One or two levels down."""
    names = "|".join(re.escape(name) for stack in stacks for name in stack.manifests)
    folders = {posixpath.dirname(path) for path in root.matching(rf"([^/]+/){{1,2}}({names})")}
    outermost = [path for path in folders if posixpath.dirname(path) not in folders]
    return sorted(path for path in outermost if not _NO_PROJECT.search(path))
