"""What a workflow makes of a recipe. No sandbox is started."""

import pytest

from pipeline.environment.ci.trying_linters import with_working_linters
from tests.environment.ci.workflows import FILE, GO, LIBRARY, NODE, POSTGRES, PYTHON, RUST, job, sets_up


@pytest.mark.parametrize(
    ("files", "steps", "wished"),
    [
        (PYTHON, [sets_up("python", "3.9"), sets_up("node", "12"), "tox -e py"], {"python": "3.9"}),
        (PYTHON, [sets_up("python", "3.9"), "uv run --locked pytest"], {"python": "3.9"}),
        (PYTHON, [sets_up("python", "3.9"), "scripts/test"], {"python": "3.9"}),
        (PYTHON, [sets_up("python", "3.9"), "test -f README.md"], {}),
        (PYTHON, [sets_up("python", "3.9"), "pip install pytest tox"], {}),
        (PYTHON, [sets_up("python", "${{ vars.PYTHON }}"), "pytest"], {"python": "*"}),
        (NODE, [sets_up("node", "18.x"), "yarn test --ci"], {"node": "18.x"}),
        (NODE, [sets_up("node", "18.x"), "pnpm -r test"], {"node": "18.x"}),
        (NODE, [sets_up("node", "18.x"), "npm run test:ci"], {"node": "18.x"}),
        (NODE, [sets_up("node", "18.x"), "npm run build"], {}),
        ({"pom.xml": "<project/>"}, [sets_up("java", "11"), "./mvnw -B verify"], {"java": "11"}),
        ({"pom.xml": "<project/>"}, [sets_up("java", "11"), "mvn -V --batch-mode"], {"java": "11"}),
        ({"pom.xml": "<project/>"}, [sets_up("java", "11"), "mvn -B -v"], {}),
        (GO, [sets_up("go", "1.21"), "go test -race ./..."], {"go": "1.21"}),
        (RUST, [{"uses": "dtolnay/rust-toolchain@1.80.0"}, "cargo test"], {"rust": "1.80.0"}),
        (RUST, [{"uses": "dtolnay/rust-toolchain@stable"}, "cargo test"], {}),
    ],
)
def test_versions_come_from_the_job_that_tests(follow, files, steps, wished):
    (project,) = follow(files, job(*steps)).projects
    assert {wish.tool: wish.versions for wish in project.wishes} == wished


def test_any_version_of_the_matrix_will_do_and_the_main_job_gives_the_rest(follow):
    matrix = {"matrix": {"python": ["pypy3.10", "3.10", "3.12"]}}
    test = job(sets_up("python", "${{ matrix.python }}"), "pytest", strategy=matrix, env={"SUITE": "main"})
    others = {"docs": job(sets_up("python", "3.8"), "make html"), "e2e": job("pytest", env={"SUITE": "e2e"})}
    (project,) = follow(PYTHON, test, others).projects
    assert [(wish.versions, wish.source) for wish in project.wishes] == [("3.10 || 3.12", FILE)]
    assert project.variables == (("SUITE", "main"),)


def test_a_plain_workflow_changes_no_command_and_leaves_no_note(follow, recipe):
    install = "python -m pip install --upgrade pip\n# All of it\npip install -r requirements.txt"
    (project,) = follow(PYTHON, job({"uses": "actions/checkout@v4"}, install, "pytest -v")).projects
    (guess,) = recipe(PYTHON).projects
    assert (project.commands, project.notes) == (guess.commands, ())


def test_tests_get_the_variables_but_none_that_is_secret_or_steers_a_tool(follow):
    refused = (
        "PATH LD_PRELOAD LD_LIBRARY_PATH BASH_ENV HOME https_proxy PIP_INDEX_URL PYTHONPATH "
        "NODE_OPTIONS GOPROXY npm_config_registry CARGO_HOME RUSTFLAGS JAVA_TOOL_OPTIONS GIT_DIR "
        "RUN_INTEGRATION_TESTS MAVEN_ARGS"
    )
    env = {**dict.fromkeys(refused.split(), "x"), "TOKEN": "${{ secrets.TOKEN }}", "DB_PATH": "a.db"}
    test = "export A='1 2' B=$(id)\nNODE_ENV=test pytest --ds=site.ci"
    (project,) = follow(PYTHON, job(test, env=env)).projects
    taken = {"DB_PATH": "a.db", "A": "1 2", "NODE_ENV": "test", "DJANGO_SETTINGS_MODULE": "site.ci"}
    assert dict(project.variables) == taken
    assert [name for name in (*refused.split(), "TOKEN", "B") if f"`{name}`" not in project.notes[0]] == []


@pytest.mark.parametrize(
    ("files", "step", "build"),
    [
        (PYTHON, "cp .env.example .env", "(cp .env.example .env || true)"),
        (PYTHON, "mkdir -p var/log", "(mkdir -p var/log || true)"),
        (PYTHON, "uv run alembic upgrade head", "(alembic upgrade head || true)"),
        (
            PYTHON,
            "cd app && A=1 python manage.py migrate",
            "(cd app && A=1 python manage.py migrate || true)",
        ),
        (NODE, "git config --global user.name CI", "(git config --global user.name CI || true)"),
        (PYTHON, "createdb shop", None),
        (NODE, "npm run generate", "(npm run generate || true)"),
        (NODE, "npx prisma generate", "(npx prisma generate || true)"),
        (PYTHON, "cp .env.example requirements.txt", None),
        (PYTHON, "cp .env.example uv.lock", None),
        (PYTHON, "cp .env.example ../.env", None),
        (PYTHON, "cp .env.example .git/config", None),
        (PYTHON, "python manage.py migrate ${{ github.head_ref }}", None),
        (PYTHON, "python manage.py migrate '${{ github.head_ref }}'", None),
        (PYTHON, "if [ -n x ]; then\n  python manage.py migrate\nfi", None),
        (PYTHON, 'cd "$APP"\npython manage.py migrate', None),
        (PYTHON, {"run": "python manage.py migrate", "if": "github.event_name == 'push'"}, None),
        (PYTHON, {"run": "mkdir a", "shell": "pwsh"}, None),
        (PYTHON, "sudo apt-get install gettext", None),
        (PYTHON, "pip install --no-binary :all: lxml", None),
        (PYTHON, {"uses": "someone/start-a-cluster@v1"}, None),
        (NODE, "npm run deploy", None),
    ],
)
def test_a_step_before_the_tests_is_followed_or_named(follow, files, step, build):
    named = {"name": "The step", **({"run": step} if isinstance(step, str) else step)}
    (project,) = follow(files, job(named, "make test")).projects
    assert project.build == build
    assert ("`The step`" in project.notes[0]) is (build is None)


def test_servers_come_with_their_databases_on_the_usual_ports(follow):
    postgres = POSTGRES | {"ports": ["6543:5432"], "env": {"POSTGRES_USER": "shop", "POSTGRES_DB": "ci"}}
    env = {"DB_URL": "postgres://shop:pw@localhost:6543/ci", "DB_PORT": "6543", "CACHE": "redis://cache:6379"}
    found = follow(
        PYTHON, job("psql ci < a.sql", "pytest", services={"db": postgres, "cache": "redis"}, env=env)
    )
    (project,) = found.projects
    assert found.services == ("postgresql", "redis")
    assert dict(project.variables) == {
        "DB_URL": "postgres://shop:pw@localhost:5432/ci",
        "DB_PORT": "5432",
        "CACHE": "redis://127.0.0.1:6379",
        "PGHOST": "127.0.0.1",
        "PGUSER": "postgres",
    }
    assert "--superuser -- shop" in project.build and "-- ci" in project.build
    assert project.build.endswith("(psql ci -f a.sql || true)")


@pytest.mark.parametrize(
    ("files", "image"),
    [
        (PYTHON, "postgis/postgis:16"),
        (PYTHON | {"requirements.txt": "pytest\n"}, "postgres"),
        (LIBRARY, "postgres"),
    ],
    ids=["unknown", "no-driver", "optional-driver"],
)
def test_what_points_to_a_server_that_is_left_out_is_left_out_with_it(follow, files, image):
    env = {"ENGINE": "postgresql", "URL": "db://localhost:5432", "KEY": "k"}
    found = follow(
        files, job("cp .env.example .env", "pytest", services={"db": POSTGRES | {"image": image}}, env=env)
    )
    (project,) = found.projects
    assert (found.services, project.variables, project.build) == ((), (("KEY", "k"),), None)
    assert f"services `{image.partition(':')[0]}`; variables `ENGINE`, `URL`" in project.notes[0]


def test_settings_win(follow):
    test = job("ruff check", "cp .env.example .env", "pytest", services={"db": POSTGRES})
    found = follow(PYTHON, test, build="", lint=["mypy"], services=["redis"])
    (project,) = found.projects
    assert (found.services, project.build, project.lint, project.autofix) == (("redis",), None, ("mypy",), ())


def test_each_project_follows_the_job_that_runs_in_its_folder(follow):
    files = {f"{folder}/{name}": text for folder in ("api", "worker") for name, text in PYTHON.items()}
    api = job("ruff check api", {"run": "pytest", "working-directory": "api"}, env={"WHO": "api"})
    found = follow(files, api, {"worker": job("cd worker && pytest", env={"WHO": "worker"})})
    assert {one.path: dict(one.variables)["WHO"] for one in found.projects} == {
        "api": "api",
        "worker": "worker",
    }
    assert found.projects[0].lint == ("cd .. && ruff check api",)


def test_a_project_too_deep_to_be_guessed_is_found_where_ci_tests(follow):
    files = {f"src/shop/api/{name}": text for name, text in NODE.items()}
    found = follow(files, job("npm test", defaults={"run": {"working-directory": "src/shop/api"}}))
    assert [(one.path, one.test) for one in found.projects] == [("src/shop/api", "jest")]


@pytest.mark.parametrize(
    ("files", "step", "lint", "autofix"),
    [
        (PYTHON, "ruff check --output-format=github .", "ruff check .", "ruff check . --fix"),
        (PYTHON, "uv run --frozen ruff format --check", "ruff format --check", "ruff format"),
        (PYTHON, {"uses": "astral-sh/ruff-action@v3"}, "ruff check .", "ruff check . --fix"),
        (PYTHON, "python -m black --check --diff src", "black --check --diff src", "black src"),
        (PYTHON, "flake8 . --select=E9\nflake8 . --exit-zero", "flake8 . --select=E9", None),
        (NODE, "npm run lint", "eslint src", "eslint src --fix"),
        (NODE, "yarn style", "prettier -c .", "prettier --write ."),
        (
            NODE,
            'npx prettier --check "**/*.{js,md}"',
            'prettier --check "**/*.{js,md}"',
            'prettier --write "**/*.{js,md}"',
        ),
        (GO, 'test -z "$(gofmt -s -l .)"', "! gofmt -s -l . 2>&1 | grep .", "gofmt -s -w ."),
        (RUST, "cargo fmt --all -- --check", "cargo fmt --all -- --check", "cargo fmt --all"),
        (PYTHON, "black .", None, None),
        (PYTHON, "ruff check || true", None, None),
        (PYTHON, "ruff check $CHANGED", None, None),
        (PYTHON, {"run": "ruff check", "continue-on-error": True}, None, None),
        (NODE, "npx prettier --write .", None, None),
    ],
)
def test_linters_come_from_any_job(follow, files, step, lint, autofix):
    (project,) = follow(files, job("make test"), {"lint": job(step)}).projects
    assert (project.lint, project.autofix) == ((lint,) if lint else (), (autofix,) if autofix else ())


@pytest.mark.parametrize(
    ("files", "script", "package"),
    [
        ({}, "ruff check", "ruff"),
        ({}, "uvx ruff@0.5.1 check", "ruff==0.5.1"),
        ({}, "pip install pytest-ruff==9 ruff==0.4.2\nruff check", "ruff==0.4.2"),
        ({"requirements-lint.txt": "ruff>=0.3,<0.4\n"}, "ruff check", "ruff>=0.3,<0.4"),
        ({"uv.lock": '[[package]]\nname = "ruff"\nversion = "0.6.0"\n'}, "ruff check", "ruff==0.6.0"),
    ],
)
def test_a_linter_is_installed_at_the_version_that_the_repository_pins(follow, files, script, package):
    (project,) = follow(PYTHON | files, job(script, "pytest")).projects
    assert [linter.package for linter in project.linters] == [package]


def test_a_check_that_is_not_run_is_named(follow):
    lint = job({"uses": "pre-commit/action@v3"}, "npm run lint")
    (project,) = follow(NODE, job("npm test"), {"lint": lint}).projects
    assert project.notes == (
        "These checks of CI's are not run: `pre-commit/action`, `tsc`. To run them, set `lint`.",
    )


@pytest.mark.parametrize("odd", ["x", ["x", ["y"]], {"a": {"b": []}}, ""])
def test_a_value_of_the_wrong_shape_is_passed_over(follow, odd):
    step = dict.fromkeys(("name", "run", "uses", "with", "env", "if", "shell", "working-directory"), odd)
    keys = ("runs-on", "env", "services", "defaults", "continue-on-error")
    test = job(step, "A=\"b pytest '", "cd", "pytest", **dict.fromkeys(keys, odd), strategy={"matrix": odd})
    found = follow(PYTHON, test, {"a": odd, "b": {"steps": odd, "uses": odd}})
    assert found.projects[0].test == "python -m pytest"


@pytest.mark.parametrize(
    ("ran", "on_a_change", "lint", "said"),
    [
        (True, False, (), "it failed before any patch"),
        (False, True, (), "could not be"),
        (True, True, ("ruff check",), ""),
    ],
)
def test_a_linter_that_failed_its_trial_fixes_nothing(follow, ran, on_a_change, lint, said):
    found = follow(PYTHON, job("ruff check", "pytest"))
    found, notes = with_working_linters(found, {".: ruff check": ran}, on_a_change=on_a_change)
    assert (found.projects[0].lint, found.projects[0].autofix) == (lint, ())
    assert [said in note for note in notes] == [True] * bool(said)


@pytest.mark.parametrize(
    ("steps", "options", "named"),
    [
        (["cargo test --verbose --all-features"], " --all-features", False),
        (["cargo test", "cargo test --features 'a b/c' -- --nocapture"], " --features a,b/c", True),
        (["cargo hack test --each-feature"], " --all-features", True),
        (["cargo test --no-default-features --features a"], "", True),
        (["cargo test -p other --features a"], "", True),
        (["cargo +nightly test --all-features"], "", True),
        (["sudo apt-get install libgtk-3-dev", "cargo test --all-features"], "", True),
    ],
)
def test_a_crate_is_tested_with_the_features_that_ci_turns_on(follow, steps, options, named):
    (project,) = follow(RUST, job(*steps)).projects
    assert (project.test, bool(project.notes)) == (f"cargo test{options}", named)
