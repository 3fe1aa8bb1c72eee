"""Node projects: npm, pnpm, Yarn or Bun, and the test runners behind their `test` script."""

import re
import shlex
from dataclasses import replace

from pipeline.config.policy import Commands
from pipeline.environment.detection.folder import Folder, at, string
from pipeline.environment.detection.shell import split_commands, words_of
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Stacks
from pipeline.stacks.node.scripts import Step, named, scripts_of, steps_of
from pipeline.stacks.node.steps import Plan, plan_of, test_sources
from pipeline.stacks.node.workspaces import (
    LOCKS,
    Members,
    dependencies_of,
    member_paths,
    workspace_root,
)

MANIFESTS = ("package.json",)
SOURCES = r".*\.[cm]?[jt]sx?"

_BUILDS = re.compile(r"\b(tsc(?!.*--noEmit)|babel|rollup|tsup|tshy|esbuild|webpack|unbuild|swc|build)\b")
_IMPORT = r"""(?:\bfrom|\bimport|\brequire(?:\.\w+)?|\b(?:resolve|join)\([^()"']*,)[\s(]*["']"""
_BY_DEPENDENCY = {
    "react-scripts": "react-scripts test --watchAll=false",
    "vitest": "vitest run",
    "jest": "jest",
    "mocha": "mocha",
    "tape": "tape 'test/**/*.js'",
}


def detect(folder: Folder, given: Commands, stacks: Stacks) -> list[Project]:
    """The package, then any others that it hands its tests to."""
    scripts = scripts_of(folder)
    plan = _plan(folder, ["test"], Step(), stacks)
    if given.test is not None:
        compiles = [step for step in plan.before if _BUILDS.search(" ".join(words_of(step.command)))]
        return [_project(folder, Plan(before=compiles))]
    workspace = Members(folder)
    handed: dict[str, tuple[list[str], Step]] = {}
    for step in plan.elsewhere:
        found = _packages_called(workspace, step)
        plan.left_out += [] if found else [step]
        for path, names in found.items():
            handed.setdefault(path, ([], step))[0].extend(names)
    if "test" not in scripts or not (plan.tests or plan.elsewhere):
        tested = [path for path, member in workspace.members.items() if "test" in scripts_of(member)]
        handed = {path: (["test"], Step()) for path in tested}
        if not handed and (command := _by_dependency(folder)):
            plan.tests = [([Step(command)], stacks.runner_of(command))]

    project = _project(folder, plan)
    others = [_handed(folder, plan, path, *how, workspace, stacks) for path, how in handed.items()]
    if not others:
        return [project]
    uses = tuple(other.path for other in others)
    return [replace(project, uses=uses, build=project.build if project.test else None), *others]


def build_of(folder: Folder) -> str | None:
    """The command that a package needs before another can import it."""
    return _run(folder, "build") if "build" in scripts_of(folder) and _entry_is_missing(folder) else None


def is_tooling(folder: Folder) -> bool:
    """Whether package.json only brings tools, such as a formatter, to code in another language."""
    package = folder.json("package.json")
    return not (_entry_is_tracked(folder) or at(package, "bin") or at(package, "exports"))


def imports_unbuilt_packages(root: Folder) -> bool:
    """Whether the tests import, by name, a package of this repository whose entry point is not committed."""
    packages = [root, *Members(root).members.values()]
    names = [string(one.json("package.json"), "name") for one in packages if _entry_is_missing(one)]
    configuration = root.sample(root.matching(r"(jest|vite|vitest)\.config\.\w+|package\.json"))
    if re.search(r"\b(alias|moduleNameMapper|tsconfigPaths|conditions)\b", configuration):
        return False
    tests = test_sources(root)
    return any(re.search(rf"""{_IMPORT}{re.escape(name)}["'/]""", tests) for name in names if name)


def _plan(folder: Folder, names: list[str], outer: Step, stacks: Stacks) -> Plan:
    scripts, steps = scripts_of(folder), []
    for name in names:
        if (unfolded := steps_of(scripts, name, outer)) is None:
            whole = [replace(outer, command=_run(folder, name)) for name in names]
            return Plan(tests=[([step], "other") for step in whole])
        steps += unfolded
    plan = plan_of(folder, steps, stacks)
    if len(steps) == 1 and plan.tests == [(steps, "other")]:
        # Through the manager, which sets variables that an unknown program may read.
        return Plan(tests=[([replace(outer, command=_run(folder, names[0]))], "other")])
    return plan


def _packages_called(workspace: Members, step: Step) -> dict[str, list[str]]:
    assert step.elsewhere
    call = step.elsewhere
    paths = [path for selector in call.members for path in workspace.selected(selector)]
    found = {}
    for path in paths if call.members else [call.folder]:
        scripts = scripts_of(workspace.root / path)
        if names := [name for pattern in call.scripts for name in named(scripts, pattern)]:
            found[path] = [name for name in names if not re.match(r"build|lint", name)] or names
    return found


def _handed(
    root: Folder, plan: Plan, path: str, names: list[str], call: Step, workspace: Members, stacks: Stacks
) -> Project:
    """A package whose tests the root's script runs."""
    folder = root / path
    exports = tuple(command for command in call.state if not command.startswith("cd "))
    own = _plan(folder, names, Step(state=exports, variables=call.variables), stacks)
    own.left_out += own.elsewhere
    project = _project(folder, own, built_by_root=any(_BUILDS.search(s.command) for s in plan.before))
    shared = [_inside(folder.way_to(root), _joined(plan.before))] if plan.before else []
    return replace(
        project,
        setup=None if path in workspace.members else project.setup,
        build=" && ".join(filter(None, [*shared, project.build])) or None,
        uses=tuple(dict.fromkeys((root.path, *project.uses))),
    )


def _project(folder: Folder, plan: Plan, *, built_by_root: bool = False) -> Project:
    builds, uses = [], []
    if root := workspace_root(folder):
        workspace = Members(root)
        used = [workspace.members[path] for path in workspace.used_by(root.way_to(folder))]
        uses = [root.path, *(member.path for member in used)]
        if not built_by_root:
            compiled = [one for one in used if "build" in scripts_of(one) and _entry_is_missing(one)]
            builds = [_inside(folder.way_to(one), _run(one, "build")) for one in compiled]
    builds += _builds(folder, plan)
    test, runner = _test(plan)
    project = Project(
        path=folder.path,
        stack="node",
        setup=" && ".join(filter(None, [_setup(folder, root), *plan.installs])) or None,
        build=" && ".join(builds) or None,
        test=test,
        runner=runner,
        requires=string(folder.json("package.json"), "engines", "node") or None,
        uses=tuple(uses),
        detected_from=tuple(folder.used),
    )
    if not plan.left_out:
        return project
    steps = ", ".join(f"`{step.written()}`" for step in plan.left_out)
    note = f"Part of the test script is not run: {steps}. If it is needed, set {project.setting('test')}."
    return replace(project, notes=(note,))


def _test(plan: Plan) -> tuple[str | None, str]:
    """With no one runner, each command between the outermost `&&`s is a test step that can run alone."""
    parts = [
        " && ".join([*(step.enclosed() for step in steps[:-1]), steps[-1].written()])
        for steps, _ in plan.tests
    ]
    if len(parts) == 1 and (runner := plan.tests[0][1]) != "other":
        return parts[0], runner
    enclosed = (f"({part})" if len(split_commands(part)) > 1 else part for part in parts)
    return " && ".join(dict.fromkeys(enclosed)) or None, "other"


def _builds(folder: Folder, plan: Plan) -> list[str]:
    before, scripts = [step.enclosed() for step in plan.before], scripts_of(folder)
    entry = _entry(folder)
    if any(_BUILDS.search(step.command) for step in plan.before) or not entry or _entry_is_tracked(folder):
        return before
    if "build" in scripts and _imports_output(test_sources(folder), entry):
        return [*before, _run(folder, "build")]
    prepare = (steps_of(scripts, "prepare") or []) if folder.has("tsconfig.json") else []
    return [*before, *(step.enclosed() for step in prepare if _BUILDS.search(step.command))]


def _setup(folder: Folder, root: Folder | None) -> str | None:
    package = folder.json("package.json")
    manager, install = _manager(folder)
    needed = dependencies_of(package) or at(package, "workspaces") or member_paths(folder)
    own = [install] if not root and (needed or manager != "npm") else []
    # Node also looks for packages in the folders above, so a lock file there may hold the test runner.
    above = root or (
        None if folder.has(*LOCKS) else next((f for f in folder.parents() if f.has(*LOCKS)), None)
    )
    if above is None:
        return "".join(own) or None
    way, shared = folder.way_to(above), _manager(above)[1]
    folder.used |= {f"{way}/{name}": None for name in above.used}
    return " && ".join([_inside(way, shared), *own])


def _manager(folder: Folder) -> tuple[str, str]:
    named = string(folder.json("package.json"), "packageManager").partition("@")[0]
    lock = folder.has(*LOCKS, "pnpm-workspace.yaml")
    if named == "pnpm" or (lock in ("pnpm-lock.yaml", "pnpm-workspace.yaml") and not named):
        return "pnpm", "pnpm install --no-frozen-lockfile"
    if named == "yarn" or (lock == "yarn.lock" and not named):
        return "yarn", "yarn install"
    if named == "bun" or (lock in ("bun.lock", "bun.lockb") and not named):
        return "bun", "bun install"
    # The project's own `prepare` script may lint or publish; only its dependencies' scripts are needed.
    # `install` follows a lock file as `ci` does, and also copes once a patch has added a dependency.
    options = "--ignore-scripts --legacy-peer-deps" if _predates_peers(folder) else "--ignore-scripts"
    return "npm", f"npm install {options} && npm rebuild"


def _predates_peers(folder: Folder) -> bool:
    return bool(at(folder.json("package-lock.json"), "lockfileVersion") == 1)


def _run(folder: Folder, script: str) -> str:
    manager = _manager(workspace_root(folder) or folder)[0]
    # `bun test` is Bun's own runner, and not the script.
    return (
        f"{manager} test" if script == "test" and manager != "bun" else f"{manager} run {shlex.quote(script)}"
    )


def _joined(steps: list[Step]) -> str:
    return " && ".join(step.enclosed() for step in steps)


def _inside(path: str, command: str) -> str:
    return f"(cd {shlex.quote(path)} && {command})"


def _by_dependency(folder: Folder) -> str | None:
    dependencies = dependencies_of(folder.json("package.json"))
    found = next((command for name, command in _BY_DEPENDENCY.items() if name in dependencies), None)
    built_in = {"bun:test": "bun test", "node:test": "node --test"}
    return found or next(
        (command for name, command in built_in.items() if name in test_sources(folder)), None
    )


def _entry(folder: Folder) -> str:
    package = folder.json("package.json")
    exported = re.search(r"\./([^'\"*]+\.[cm]?js)\b", str(at(package, "exports")))
    return string(package, "main").removeprefix("./") or (exported[1] if exported else "")


def _entry_is_tracked(folder: Folder) -> bool:
    entry = _entry(folder)
    return bool(entry) and any(f"{entry}{end}" in folder.entries for end in ("", ".js", "/index.js"))


def _entry_is_missing(folder: Folder) -> bool:
    return bool(_entry(folder)) and not _entry_is_tracked(folder)


def _imports_output(tests: str, entry: str) -> bool:
    output = re.escape(entry.partition("/")[0])
    return bool(re.search(rf"""({_IMPORT}(\.\./)*\.\.?/?|["'](\.\./)*(\./)?{output}(/[^"']*)?)["']""", tests))
