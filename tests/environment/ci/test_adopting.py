"""The test, install and lint commands that are taken from a workflow, and the notes about the rest."""

import json

import pytest

from tests.environment.ci.workflows import GO, NODE, PYTHON, RUST, job

MAVEN = {"pom.xml": "<project><build><defaultGoal>clean verify</defaultGoal></build></project>"}
UV = {"pyproject.toml": '[project]\nname = "a"', "uv.lock": "", "test_a.py": PYTHON["test_a.py"]}
TOX = "[testenv]\ncommands = coverage run -m pytest {posargs:tests}\n[testenv:lint]\ncommands = make lint"
MAKEFILE = """PY ?= python
CODE := src
test: clean
\t@$(PY) -m pytest \\
\t  -m 'not online' $(ARGS)
lint: style
\truff check $(CODE)
\t-flake8
\tmypy $(CODE)
style:
\tblack --check $(shell ls)
"""
HOOKS = """repos:
  - {rev: v0.6.9, hooks: [{id: ruff, args: [--fix]}, {id: ruff-format, stages: [manual]}]}
  - {rev: 24.1.0, hooks: [{id: black}, {id: codespell}]}
"""


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts, "devDependencies": {"ms": "1"}})}


@pytest.mark.parametrize(
    ("files", "steps", "test"),
    [
        (PYTHON, ["poetry run pytest -n auto --cov --cov-report xml"], "python -m pytest"),
        (PYTHON, ["pytest -v -m 'not online' tests/"], "python -m pytest -m 'not online' tests"),
        (PYTHON | {"Makefile": MAKEFILE}, ["make test"], "python -m pytest -m 'not online'"),
        (
            PYTHON | {"tox.ini": TOX},
            ["pip install tox", "tox --version", "tox -e py312"],
            "python -m pytest tests",
        ),
        (GO, ["go test -v -tags sqlite -coverprofile c.out ./..."], "go test -tags sqlite ./..."),
        (RUST, ["cargo test --locked --all-features"], "cargo test --all-features"),
        (MAVEN, ["mvn --batch-mode"], "mvn test"),
        (MAVEN, ["./mvnw -B compile", "./mvnw -B package --file pom.xml"], "mvn test"),
        (NODE, ["npm ci", "npm test -- --coverage"], "jest"),
        (package(test="npm run a && npm run b", a="jest a", b="jest b"), ["pnpm run a"], "jest a && jest b"),
        (package(test="vitest --typecheck"), ["npx vitest --coverage"], "vitest run --typecheck"),
        (package(test="./check.sh"), ["npm test"], "npm test"),
        (package(test="jest", unit="TZ=UTC jest -c u.js --ci"), ["yarn unit"], "TZ=UTC jest -c u.js"),
        (package(a="mocha a", b="uvu b"), ["npm run a", "npm run b"], "mocha a && uvu b"),
    ],
)
def test_cis_test_command_is_run_and_no_note_says_otherwise(follow, files, steps, test):
    (project,) = follow(files, job(*steps)).projects
    assert (project.test, project.notes) == (test, ())


@pytest.mark.parametrize(
    ("files", "steps"),
    [
        (PYTHON, ["pytest a", "pytest b"]),
        (PYTHON, ["pytest --reruns 3"]),
        (PYTHON, ["pytest $SUITE"]),
        (GO, ["go test -race ./..."]),
        (RUST, ["sudo apt install libssl-dev", "cargo test --all-features"]),
        (MAVEN | {"it/pom.xml": "failsafe"}, ["mvn verify"]),
        (NODE, ["npx jest --changedSince main"]),
    ],
)
def test_a_test_command_that_is_not_taken_is_named(follow, recipe, files, steps):
    (project,) = follow(files, job(*steps)).projects
    assert project.test == recipe(files).projects[0].test
    assert f"`{steps[-1]}`; here `{project.test}` is run" in project.notes[-1]


def test_another_jobs_tests_are_named_and_settings_win(follow):
    jobs = job("pytest unit"), {"e2e": job("pytest browser")}
    (project,) = follow(PYTHON, *jobs).projects
    assert project.notes[0].startswith("CI also tests with `pytest browser`; here `python -m pytest unit` is")
    (project,) = follow(PYTHON, *jobs, test="pytest").projects
    assert (project.test, project.notes) == ("pytest", ())


@pytest.mark.parametrize(
    ("files", "step", "added"),
    [
        (PYTHON, "pip install -U pip tox mypy pytest 'lxml<6'", "python -m pip install 'lxml<6'"),
        (PYTHON, "uv pip install -r requirements.txt -r ci.in", "python -m pip install -r ci.in"),
        (UV, "uv run --group tox --extra pg pytest", "--inexact --compile-bytecode --extra pg"),
    ],
)
def test_what_ci_installs_is_added_to_setup(follow, files, step, added):
    (project,) = follow(files, job(step, "pytest")).projects
    assert ([one.endswith(added) for one in project.extra_setup], project.notes) == ([True], ())
    assert follow(files, job(step, "pytest"), setup="make").projects[0].extra_setup == ()


def test_what_only_one_row_installs_is_named_and_the_rest_of_its_step_is_not(follow):
    step = {"name": "Install", "run": "pip install lxml\npip install django==${{ matrix.django }}"}
    (project,) = follow(PYTHON, job(step, "pytest", strategy={"matrix": {"django": ["3", "5"]}})).projects
    assert project.extra_setup == ("python -m pip install lxml",)
    assert "steps `pip install django==3`." in project.notes[0]


@pytest.mark.parametrize(("imported", "build"), [("cart", "pnpm build"), ("../cart/src", None)])
def test_a_build_is_taken_if_the_tests_import_what_it_makes(follow, imported, build):
    files = package(test="jest", build="pnpm -r build") | {
        "pnpm-workspace.yaml": "packages: [cart]",
        "cart/package.json": json.dumps({"name": "cart", "main": "dist/index.js"}),
        "test/a.js": f"import cart from '{imported}';",
    }
    (project,) = follow(files, job("pnpm build", "pnpm test")).projects
    assert (project.build, bool(project.notes)) == (build, not build)


def test_npm_installs_with_cis_rule_for_peers(follow):
    (project,) = follow(NODE, job("npm ci --legacy-peer-deps", "npm test")).projects
    assert project.setup.startswith("npm install --legacy-peer-deps ")


@pytest.mark.parametrize(
    ("files", "step", "lint", "named"),
    [
        (PYTHON | {"Makefile": MAKEFILE}, "make lint", ["ruff check src"], "`make lint`, `mypy src`"),
        (PYTHON | {"Makefile": MAKEFILE, "tox.ini": TOX}, "tox -e lint", ["ruff check src"], "`mypy src`"),
        (PYTHON | {"Makefile": "lint:\n\t$(MAKE) lint\n"}, "make lint", [], "`make lint`"),
        (
            PYTHON | {".pre-commit-config.yaml": HOOKS},
            {"uses": "pre-commit/action@v3"},
            ["ruff check .", "black --check ."],
            "`other pre-commit hooks`",
        ),
        (package(test="jest", lint="biome ci . && tsd"), "npm run lint", ["biome ci ."], "`tsd`"),
    ],
)
def test_linters_are_found_behind_task_runners(follow, files, step, lint, named):
    (project,) = follow(files, job("pytest", "npm test"), {"lint": job(step)}).projects
    assert list(project.lint) == lint and f"{named}. To run them" in project.notes[-1]
