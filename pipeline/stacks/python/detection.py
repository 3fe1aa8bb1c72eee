"""Works out a Python project's setup, build and test commands."""

import posixpath
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from pipeline.config.policy import Commands
from pipeline.environment.ci.surroundings import Surroundings
from pipeline.environment.detection.folder import Folder, at, string, strings, table
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Stacks
from pipeline.stacks.python import django
from pipeline.stacks.python.ci import PythonCi
from pipeline.stacks.python.declared import Declared, declared_in, name_of, setup_arguments
from pipeline.stacks.python.locales import locale_variables
from pipeline.stacks.python.needs import Needs, needs_of, pytest_and_plugins
from pipeline.stacks.python.stale_locks import poetry_lock_is_stale, uv_lock_is_stale

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "tox.ini")
SOURCES = r".*\.py"

_TESTS = r"(?!(docs?|examples?)/)(.*/)?(test[^/]*|[^/]*_tests?)\.py"
_TEST_SUPPORT = r"(.*/)?(conftest\.py|(tests?|testing)/.*\.py)"
_CODE = r"(?!(docs?|examples?|scripts|tools)/|(setup|noxfile|tasks)\.py).*\.py"
_NARROWS = re.compile(r" (-[mk]|--ignore|--deselect|--pyargs)|[$`{]")
_NEEDS_INSTALLING = {"**", "cmdclass", "entry_points", "install_requires", "package_dir", "scripts"}
_NATIVE_KEYWORDS = {"ext_modules", "cffi_modules", "rust_extensions"}
_NATIVE_BACKENDS = ("maturin", "mesonpy", "scikit_build")
PIP = "python -m pip install"


def detect(folder: Folder, given: Commands, stacks: Stacks) -> list[Project]:
    declared, pyproject = declared_in(folder), folder.toml("pyproject.toml")
    paths = folder.matching(_TESTS)
    tests = folder.sample(dict.fromkeys([*paths, *folder.matching(_TEST_SUPPORT)]))
    configuration = _pytest_configuration(folder)

    sites = django.sites_in(folder)
    site = next((one for one in sites if one == "." or all(p.startswith(f"{one}/") for p in paths)), None)

    test = given.test or _with_pytest(folder, site, configuration)
    configuration = configuration or _pytest_configuration(folder / (site or "."))
    library = None if site else django.library_test(folder, tests)
    # Django's tests need its runner or its plugin, however they are written.
    style = "" if (site or library) and "django.test" in tests and "import pytest" not in tests else tests
    plainly = not given.test and not _points_to_pytest(folder, declared, style, configuration)
    if plainly:
        test = library or _without_pytest(folder, paths, site) or test
    commands = " ".join([test, given.build or "", *given.autofix, *given.lint])
    imports = _imports(tests)
    wanted = set(map(name_of, [*imports, *re.findall(r"[\w-]+", commands)])) - {""}
    needs = needs_of(declared, wanted, lambda: map(name_of, _imports(folder.sample(folder.matching(_CODE)))))
    if re.search(r"\bpy\.?test\b", test) or "pytest" in imports:
        tools = [
            name for name in pytest_and_plugins(f"{configuration} {test}", tests) if name not in needs.names
        ]
    else:
        tools = []

    call = setup_arguments(folder.text("setup.py"))
    backend = string(pyproject, "build-system", "build-backend")
    native = backend.startswith(_NATIVE_BACKENDS) or (
        bool(_NATIVE_KEYWORDS & set(call)) and bool(folder.matching(r".*\.(c|cc|cpp|pyx|rs)"))
    )
    steps = _install(folder, declared, needs, tools, native)
    if native:
        builders = strings(pyproject, "build-system", "requires") or ["setuptools", "wheel"]
        steps.append(f"{PIP} {shlex.join(builders)}")
    rebuild = f"{PIP} --quiet --no-deps --no-build-isolation -e ." if native and given.setup is None else None
    # A `test` from settings was written without the task's variables in mind.
    stated = {} if given.test else _variables(folder, declared, site, test, configuration + tests)
    variables = Surroundings().usable(stated, stacks) | locale_variables(tests)
    project = Project(
        path=folder.path,
        stack="python",
        setup=" && ".join(steps) or None,
        build=" && ".join(filter(None, [rebuild, *django.preparation(folder, site, tests)])) or None,
        test=test,
        runner="unittest" if test == library and plainly else "other",
        variables=tuple(variables.items()),
        requires=declared.python or None,
        import_roots=tuple(dict.fromkeys((*_import_roots(folder), site or "."))),
        detected_from=(*folder.used, *needs.files) or tuple(paths[:1]),
    )
    if not given.test and test == "python -m pytest":
        project = _as_the_task_runs_it(project, declared, folder, paths)
    if (
        sites
        and site is None
        and not library
        and given.test is None
        and "django" in tests
        and "DJANGO" not in configuration
    ):
        note = f"No one manage.py holds all the tests, so they run without it; set {project.setting('test')}."
        project = replace(project, notes=(note,))
    return [project]


def has_tests(folder: Folder) -> bool:
    return bool(folder.matching(_TESTS))


def only_points_to_a_member(folder: Folder) -> bool:
    """Whether this is a uv workspace with one member, and neither a package nor test settings of its own."""
    pyproject = folder.toml("pyproject.toml")
    return (
        len(_uv_members(folder)) == 1 and "project" not in pyproject and not at(pyproject, "tool", "pytest")
    )


def _uv_members(root: Folder) -> list[str]:
    patterns = strings(root.toml("pyproject.toml"), "tool", "uv", "workspace", "members")
    folders = map(posixpath.dirname, root.matching(r".+/pyproject\.toml") if patterns else ())
    return [path for path in folders if any(fnmatchcase(path, posixpath.normpath(one)) for one in patterns)]


def _uv_locked_in(folder: Folder) -> Folder | None:
    """A workspace's members share the lock file at its root."""
    roots = [above for above in folder.parents() if above.way_to(folder) in _uv_members(above)]
    return next((one for one in (folder, *roots) if one.has("uv.lock")), None)


def _as_the_task_runs_it(project: Project, declared: Declared, folder: Folder, paths: list[str]) -> Project:
    """A task that runs only some of the tests is passed over: another may run the rest."""
    command = PythonCi().plain_test(declared.task.command, replace(project, runner="pytest"), folder) or ""
    if not command.startswith("python -m pytest ") or _NARROWS.search(command.removeprefix("python -m")):
        return project
    places = [word for word in shlex.split(command)[3:] if word in folder.entries or (folder / word).entries]
    if places and not all(any(f"{path}/".startswith(f"{place}/") for place in places) for path in paths):
        return project
    return replace(project, test=command) if " -" in command.removeprefix("python -m") else project


def _variables(folder: Folder, declared: Declared, site: str | None, test: str, said: str) -> dict[str, str]:
    """`said` is the tests' own text and configuration."""
    variables = dict(declared.task.variables)
    has_plugin = "pytest-django" in map(name_of, declared.everything())
    unset = (
        has_plugin
        and "pytest" in test
        and not re.search(r"(?i)DJANGO_SETTINGS|--ds\b|settings\.configure", said)
    )
    if (unset or "-m django test" in test) and (module := django.settings_module(folder, site)):
        variables.setdefault("DJANGO_SETTINGS_MODULE", module)
    return variables


def _with_pytest(folder: Folder, site: str | None, configuration: str) -> str:
    # pytest finds its settings from its arguments upwards.
    if site and not configuration and _pytest_configuration(folder / site):
        return f"python -m pytest {shlex.quote(site)}"
    return "python -m pytest"


def _imports(source: str) -> list[str]:
    return re.findall(r"(?m)^[ \t]*(?:from|import) (\w+)", source)


def _pytest_configuration(folder: Folder) -> str:
    sections = [
        at(folder.toml("pyproject.toml"), "tool", "pytest"),
        at(folder.ini("setup.cfg"), "tool:pytest"),
        at(folder.ini("tox.ini"), "pytest"),
        *(folder.text(name) for name in ("pytest.ini", ".pytest.ini", "pytest.toml") if folder.has(name)),
    ]
    return " ".join(f"[{section}]" for section in sections if section is not None)


def _points_to_pytest(folder: Folder, declared: Declared, tests: str, configuration: str) -> bool:
    return bool(
        configuration
        or folder.matching(r"(.*/)?conftest\.py")
        or any(name_of(line).startswith("pytest") for line in declared.everything())
        or re.search(r"(?m)^(import pytest|from pytest |(async )?def test_\w*\(|class Test\w*:)", tests)
    )


def _without_pytest(folder: Folder, paths: list[str], site: str | None) -> str | None:
    usual_names = all(posixpath.basename(path).startswith("test") for path in paths)
    pattern = [] if usual_names else ["-p", "*test*.py"]
    if site:
        # Django looks for tests under the current folder, wherever manage.py is.
        command = shlex.join(["python", "manage.py", "test", *pattern])
        return command if site == "." else f"cd {shlex.quote(site)} && {command}"
    # unittest looks for tests only in its start folder and the packages under it.
    starts = {_package_root(folder, path) for path in paths} or {
        "tests" if folder.matching("tests/.*") else ""
    }
    if len(starts) > 1:
        return None
    words = ["python", "-m", "unittest", "discover"]
    if start := starts.pop():
        words += ["-s", start]
    return shlex.join([*words, *pattern])


def _package_root(folder: Folder, path: str) -> str:
    parent = posixpath.dirname(path)
    while parent and f"{parent}/__init__.py" in folder.entries:
        parent = posixpath.dirname(parent)
    return parent


def _import_roots(folder: Folder) -> tuple[str, ...]:
    roots = [name for name in ("src", "lib", "python") if folder.matching(rf"{name}/.*\.py")]
    return (*(name for name in roots if f"{name}/__init__.py" not in folder.entries), ".")


def _install(folder: Folder, declared: Declared, needs: Needs, tools: list[str], native: bool) -> list[str]:
    pyproject = folder.toml("pyproject.toml")
    poetry = table(pyproject, "tool", "poetry")
    uv = _uv_locked_in(folder)
    if not (uv or folder.has("poetry.lock") or {"dependencies", "group", "dev-dependencies"} & set(poetry)):
        return _with_pip(folder, declared, needs, tools, native)

    # Both managers install the `dev` group unasked. Anything that their lock file lacks is left to pip.
    known = {*table(pyproject, "dependency-groups"), *table(poetry, "group")}
    groups = [name for name in needs.groups if name in known]
    extras, rest = list(needs.extras), list(tools)
    brought = {name_of(line) for name in (*groups, "dev") for line in declared.groups.get(name, ())}
    for line in needs.lines:
        if name_of(line) in brought:
            continue
        if extra := next((name for name, lines in declared.extras.items() if line in lines), None):
            extras.append(extra)
        elif name_of(line) not in ("", declared.name):
            rest.append(name_of(line))
    if uv:
        frozen = [] if uv_lock_is_stale(uv) else ["--frozen"]
        command = ["uv", "sync", *frozen, "--inexact", "--compile-bytecode"]
        command += [*_each("--extra", extras), *_each("--group", groups)]
    else:
        command = ["poetry", "install", "--no-interaction", "--compile"]
        command += [*_each("--extras", extras), *_each("--with", groups)]
        command += [] if _has_own_package(folder, declared.name) else ["--no-root"]
    relock = ["poetry lock --no-interaction"] if not uv and poetry_lock_is_stale(folder) else []
    return [*relock, shlex.join(command), *([f"{PIP} {shlex.join(dict.fromkeys(rest))}"] if rest else [])]


def _with_pip(folder: Folder, declared: Declared, needs: Needs, tools: list[str], native: bool) -> list[str]:
    lines, itself = list(needs.lines), []
    if _is_package(folder) and (native or needs.names or tools or _needs_installing(folder)):
        itself = ["-e", f".[{','.join(needs.extras)}]" if needs.extras else "."]
    else:
        lines += [*declared.runtime, *(line for name in needs.extras for line in declared.extras[name])]
    files = [path for path in needs.files if declared.files[path]]
    files += [line[2:].strip() for line in lines if line.startswith("-r")]
    named = [word for line in dict.fromkeys(lines) for word in _arguments(line)]
    # Files go first and alone: pip refuses to mix hashed requirements with others, and pins may conflict.
    calls = [*(["-r", path] for path in files), [*itself, *named, *tools]]
    return [f"{PIP} {shlex.join(arguments)}" for arguments in calls if arguments]


def _is_package(folder: Folder) -> bool:
    pyproject = folder.toml("pyproject.toml")
    if folder.has("setup.py") or at(folder.ini("setup.cfg"), "metadata", "name"):
        return True
    if "project" in pyproject and "build-system" not in pyproject:
        return bool(at(pyproject, "tool", "setuptools") or at(pyproject, "project", "scripts"))
    return "build-system" in pyproject and bool(
        {"poetry", "flit"} & set(table(pyproject, "tool")) or "project" in pyproject
    )


def _needs_installing(folder: Folder) -> bool:
    """Whether importing from the source folder would miss something: commands, metadata, generated files."""
    pyproject, config = folder.toml("pyproject.toml"), folder.ini("setup.cfg")
    project = table(pyproject, "project")
    return bool(
        {"scripts", "gui-scripts", "entry-points"} & set(project)
        or {"dependencies"} & set(strings(project, "dynamic"))
        or _NEEDS_INSTALLING & set(setup_arguments(folder.text("setup.py")))
        or "options.entry_points" in config
        or re.search(r"scm|vcs", folder.text("setup.py") + str(at(pyproject, "build-system", "requires")))
        or re.search(
            r"importlib[._]metadata|import metadata|pkg_resources", folder.sample(folder.matching(SOURCES))
        )
    )


def _has_own_package(folder: Folder, name: str) -> bool:
    module = re.escape(name.replace("-", "_"))
    listed = at(folder.toml("pyproject.toml"), "tool", "poetry", "packages")
    return bool(listed or folder.matching(rf"(?i)(src/)?{module}(/.*)?\.py"))


def _arguments(line: str) -> list[str]:
    option = re.fullmatch(r"(-[ce])\s*(.+)", line)
    return list(option.groups()) if option else [] if line.startswith("-") else [line]


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in dict.fromkeys(values) for word in (option, value)]
