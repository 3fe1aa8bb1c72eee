import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.config.files import validate
from pipeline.config.policy import RepositoryFile
from pipeline.environment.detection.shell import split_commands
from pipeline.environment.manifests import dependency_changes
from pipeline.errors import UsageError
from pipeline.wiring import stacks
from tests.repos import tree_with

PACKAGE = "[build-system]\nrequires = ['hatchling']\n[project]\nname = 'shop'\n"
PYTEST = {"shop.py": "", "tests/test_shop.py": "def test_x(): pass\n"}
CASE = "import unittest\nclass T(unittest.TestCase): pass\n"


TOOLING = {"package.json": json.dumps({"main": "index.js", "scripts": {"test": "prettier --check ."}})}
STATIC = {f"static/{name}.js": "" for name in "abcd"}


@pytest.mark.parametrize("app", [PYTEST, PYTEST | {"requirements.txt": "flask"}, {"app.py": ""}])
def test_a_package_json_that_only_brings_tools_makes_no_node_project(recipe, app):
    (project,) = recipe(TOOLING | STATIC | app).projects
    assert (project.stack, project.notes) == ("python", ())


def test_a_helper_script_makes_no_python_project(recipe):
    assert recipe(TOOLING | STATIC | {"release.py": ""}).projects[0].stack == "node"


def test_a_second_stack_with_tests_is_named(recipe):
    files = PYTEST | {"requirements.txt": "", "package.json": '{"scripts": {"test": "jest"}}'}
    (note,) = recipe(files).projects[0].notes
    assert "the node tests are not; set `test`" in note


@pytest.mark.parametrize("root", [TOOLING, {"pyproject.toml": "[tool.ruff]"}])
def test_tools_at_the_root_hide_no_project(recipe, root):
    found = recipe(root | {"api/go.mod": "", "web/package.json": '{"scripts": {"test": "jest"}}'})
    assert [(p.path, p.runner) for p in found.projects] == [("api", "go"), ("web", "jest")]


def test_top_level_commands_win_over_the_root_project(recipe):
    root = {"test": "make old", "build": "make", "lint": "ruff check"}
    (project,) = recipe(PYTEST, projects={".": root}, test="pytest -x", setup="", lint="mypy").projects
    assert (project.setup, project.build, project.test) == (None, "make", "pytest -x")
    assert project.lint == ("mypy", "ruff check")


def test_a_shared_build_runs_before_each_project(recipe):
    root, api = recipe({"libs/api/go.mod": ""}, projects={"libs/api": {}}, build="make protos").projects
    assert (root.test, api.build) == (None, "(cd ../.. && make protos)")


@pytest.mark.parametrize("pattern", ["", "#db", "./db", "../db", " db", "db\\migrations", "db\\", "[z-a]"])
def test_a_protected_path_that_would_protect_nothing_is_refused(pattern):
    with pytest.raises(UsageError, match="`protected_paths` is not valid: the pattern"):
        validate(RepositoryFile, {"protected_paths": ["/db/", "**/*.sql", pattern]}, lambda _: ".fixbox.toml")


def test_the_stack_with_the_most_code_wins_unless_the_test_command_says_otherwise(recipe):
    files = {"package.json": "{}", "a.js": "", "go.mod": "module shop", "a.go": "", "b.go": ""}
    assert recipe(files).projects[0].test == "go test ./..."
    assert recipe(files, test="npx jest").projects[0].stack == "node"


def test_settings_win_and_an_empty_one_turns_detection_off(recipe):
    (project,) = recipe(PYTEST, setup="", test="make check").projects
    assert (project.setup, project.test, project.runner) == (None, "make check", "other")
    assert project.given == ("setup", "test")


def test_an_unknown_stack_has_no_test_command(recipe):
    (project,) = recipe({"CMakeLists.txt": "", "release.py": ""}).projects
    assert (project.stack, project.test) == ("custom", None)


def test_a_monorepo_is_found_or_declared(recipe):
    files = {"api/go.mod": "", "libs/core/Cargo.toml": "", "examples/x/package.json": "{}", "README.md": ""}
    found = recipe(files)
    assert [(p.path, p.runner) for p in found.projects] == [("api", "go"), ("libs/core", "cargo")]
    assert found.touched_by(["api/main.go"]) == found.projects[:1]
    assert found.touched_by(["README.md"]) == found.projects
    assert [p.test for p in recipe(files, projects={"./api/": {"test": "make"}}).projects] == ["make"]
    with pytest.raises(UsageError, match="'apl' is no folder"):
        recipe(files, projects={"apl": {}})


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("cd api && TZ=UTC uv run pytest -q", "pytest"),
        ("python3.11 -W error -m unittest discover", "unittest"),
        ("node_modules/.bin/tape 'test/*.js'", "tap"),
        ("./manage.py test shop", "unittest"),
        ("coverage run site/manage.py test", "unittest"),
        ("python -m django test --settings=tests.settings", "unittest"),
        ("python manage.py check", "other"),
        ("npx cross-env CI=1 craco test", "jest"),
        ("pytest | tee log", "other"),
        ("echo pytest", "other"),
    ],
)
def test_a_given_command_shows_its_runner(command, runner):
    assert stacks().runner_of(command) == runner


@given(st.lists(st.sampled_from(["a", "b 'x && y'", 'c "; \\" ||"', "d \\; e", "f | g"]), min_size=1))
def test_commands_split_only_outside_quotes(commands):
    assert split_commands(" && ".join(commands)) == commands


_KEYS = st.sampled_from(["scripts", "test", "main", "dependencies", "engines", "node", "packageManager"])
_JSON = st.recursive(st.none() | st.integers() | st.text(), lambda x: st.lists(x) | st.dictionaries(_KEYS, x))
_TOML_KEYS = [
    "project",
    "project.dependencies",
    "dependency-groups.test",
    "tool.poetry.group.a",
    "tool.hatch.envs",
]
_TOML = st.builds(
    "{} = {}".format, st.sampled_from(_TOML_KEYS), st.sampled_from(["1", "'-'", "[{}, 1]", "{a = 1}"])
)


@settings(max_examples=40, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(["package.json", "pyproject.toml", "setup.py", "tox.ini", "Cargo.toml", "go.mod"]),
        st.binary() | _JSON.map(json.dumps) | _TOML,
        max_size=2,
    )
)
def test_no_manifest_can_crash_detection(recipe, empty, files):
    with suppress(UsageError):
        assert recipe(files).projects
    assert set(dependency_changes(empty[0], empty[1], tree_with(*empty, files), stacks())) <= set(files)


@pytest.mark.parametrize(
    ("path", "before", "harmless", "changed"),
    [
        ("pyproject.toml", PACKAGE, PACKAGE + "version = '2'", PACKAGE + "dependencies = ['dep']"),
        ("setup.py", "setup(version='1')", "setup(version='2')", "setup(install_requires=['dep'])"),
        ("setup.cfg", "[metadata]", "[flake8]\nselect = E", "[options]\ninstall_requires = dep"),
        ("a/requirements-dev.txt", "a\nb\n", "# why\nb\na\n", "a\nb\n--index-url https://other.test\n"),
        ("web/package.json", "{}", '{"scripts": {"test": "jest"}}', '{"overrides": {"a": "2"}}'),
        ("Cargo.toml", "", "[package]\nversion = '2'", "[target.x.dependencies]\ndep = '1'"),
        ("go.mod", "module shop\n", "module shop\r\n", "module shop\nrequire dep v1.0.0\n"),
        ("yarn.lock", "a", "a\n", None),
        ("requirements.txt", "", "# none yet\n", "dep  # \0 makes this look binary\n"),
    ],
)
def test_only_a_changed_dependency_is_a_dependency_change(empty, path, before, harmless, changed):
    old, same, different = (tree_with(*empty, {path: text}) for text in (before, harmless, changed))
    assert dependency_changes(empty[0], old, same, stacks()) == []
    assert dependency_changes(empty[0], old, different, stacks()) == [path]


def test_a_name_that_is_not_utf_8_stays_out_of_the_recipe(recipe):
    (project,) = recipe({"test_caf\udce9.py": CASE, "test_shop.py": CASE}).projects
    assert project.detected_from == ("test_shop.py",)


def test_a_folder_in_another_language_is_a_project_or_a_note(recipe):
    web = {"web/package.json": json.dumps({"scripts": {"test": "jest"}})}
    files = PYTEST | web | {"pyproject.toml": PACKAGE, "native/Cargo.toml": "", "native/src/lib.rs": ""}
    root, other = recipe(files).projects
    assert (root.stack, other.path, other.runner) == ("python", "web", "jest")
    assert [note.partition(";")[0] for note in root.notes] == ["The cargo tests in native are not run"]
    (alone,) = recipe(files, setup="make").projects
    assert "The node tests in web are not run" in alone.notes[1]
