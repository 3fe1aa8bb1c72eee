"""What task runners, Django and example files add to detection."""

import pytest

from pipeline.proof.suite import run_suite

PIP = "python -m pip install"
PACKAGE = "[build-system]\nrequires = ['hatchling']\n[project]\nname = 'shop'\n"
PACKAGE += "optional-dependencies = {fast = ['ujson'], slow = ['numpy']}\n"
PYTEST = {"shop.py": "", "tests/test_shop.py": "def test_x(): pass\n", "pyproject.toml": PACKAGE}
TOX = """[tox]
envlist = lint, py{39,312}-{fast,plain}-dj{42,52}
[shared]
deps = six
[testenv]
extras =
    fast: fast
    slow: slow
deps =
    {[shared]deps}
    dj42: Django>=4.2,<4.3
    dj52: Django~=5.2.0
    !plain: pytest
    py39,plain: mock
"""
NOX = """import nox
@nox.session
def lint(session): session.install("pylint")
@nox.session(python=["3.12"])
def tests(session):
    session.install("-e", ".[fast]", "freezegun", *MORE)
    session.run("pytest", "--doctest-modules", *session.posargs)
"""
DJANGO_TEST = "from django.test import TestCase\nclass TestShop(TestCase): pass\n"
MANAGE = "import django, os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')\n"
SITE = {"manage.py": MANAGE, "shop/tests.py": DJANGO_TEST}


def project_file(more):
    return {"pyproject.toml": PACKAGE + more}


@pytest.mark.parametrize(
    ("files", "installs", "options", "variables"),
    [
        ({"tox.ini": TOX}, "-e '.[fast]' six 'Django<5.3' pytest", "", {}),
        (
            project_file(
                "[tool.tox]\nlegacy_tox_ini = '''\n[testenv]\ndeps = six\nsetenv = A=1\n PATH=x\n'''"
            ),
            "-e . six pytest",
            "",
            {"A": "1"},
        ),
        ({"noxfile.py": NOX}, "-e '.[fast]' freezegun pytest", " --doctest-modules", {}),
        (
            project_file("[tool.hatch.envs.test]\nfeatures = ['fast']\nscripts.run = 'pytest -p a {args}'"),
            "-e '.[fast]' pytest",
            " -p a",
            {},
        ),
        (
            project_file(
                "[tool.poe.tasks]\ntest = ['style', 'unit']\nstyle = 'ruff'\nunit.cmd = 'A=b pytest'"
            ),
            "-e . pytest",
            "",
            {"A": "b"},
        ),
        (
            project_file(
                "[tool.pdm.scripts]\ntest = {cmd = ['pytest', '--doctest-modules'], env = {A = 'b c'}}"
            ),
            "-e . pytest",
            " --doctest-modules",
            {"A": "b c"},
        ),
        (project_file("[tool.poe.tasks]\ntest = ['a']\na = ['test']"), "-e . pytest", "", {}),
        (
            {"Makefile": "test: a\n\tpytest --doctest-modules shop.py tests/\na:\n\tpip install -U pip six"},
            "-e . six pytest",
            " --doctest-modules shop.py tests",
            {},
        ),
        ({"Makefile": "test:\n\tpytest --doctest-modules shop.py"}, "-e . pytest", "", {}),
        ({"Makefile": "test:\n\tpytest -m 'not slow'"}, "-e . pytest", "", {}),
    ],
)
def test_a_task_runner_adds_to_the_guess_and_never_narrows_it(recipe, files, installs, options, variables):
    (project,) = recipe(PYTEST | files).projects
    assert (project.setup, project.test) == (f"{PIP} {installs}", f"python -m pytest{options}")
    assert dict(project.variables) == variables


@pytest.mark.parametrize(
    ("files", "test", "runner", "settings"),
    [
        ({"runtests.py": "execute_from_command_line()"}, "python runtests.py", "unittest", None),
        ({"tests/settings.py": "INSTALLED_APPS = []"}, "python -m django test", "unittest", "tests.settings"),
        (
            {"manage.py": MANAGE, "requirements.txt": "pytest-django"},
            "python -m pytest",
            "pytest",
            "shop.settings",
        ),
    ],
)
def test_djangos_tests_find_their_settings(recipe, files, test, runner, settings):
    (project,) = recipe({"tests/test_shop.py": DJANGO_TEST} | files).projects
    assert (project.test, project.runner) == (test, runner)
    assert dict(project.variables).get("DJANGO_SETTINGS_MODULE") == settings


@pytest.mark.parametrize(
    ("files", "build"),
    [
        ({"shop/locale/de/LC_MESSAGES/django.po": ""}, None),
        (
            {
                "locale/de/LC_MESSAGES/django.po": "",
                "shop/test_de.py": "from django.utils import translation",
            },
            "(python manage.py compilemessages --verbosity 0 || true)",
        ),
        ({"shop/local.py.example": "", "shop/settings.py": "try:\n    from .local import *"}, None),
        (
            {"shop/local.py.example": "", "shop/settings.py": "from .local import *"},
            "cp ./shop/local.py.example ./shop/local.py",
        ),
    ],
)
def test_a_django_site_is_prepared_as_far_as_its_tests_need(recipe, files, build):
    assert recipe(SITE | files).projects[0].build == build


EXAMPLE = "# Copy me\r\nexport KEY='a b' # why\r\nMODE=dev # or prod\r\nCACHE=redis://cache\r\nPATH=/x\r\n"


def test_an_example_that_no_code_loads_gives_only_the_variables_that_have_no_default(recipe):
    code = "import os\nos.environ['KEY'], env('MODE'), env('CACHE', default=''), os.environ['PATH']"
    (project,) = recipe(PYTEST | {".env.sample": EXAMPLE, "shop.py": code}).projects
    assert (project.build, dict(project.variables)) == (None, {"KEY": "a b", "MODE": "dev"})


@pytest.mark.full
def test_tests_see_the_example_file_a_name_server_and_an_american_locale(site):
    test = """import locale, unittest
class T(unittest.TestCase):
    def test_example(self):
        text = open(".env").read()
        assert "MODE=dev" in text and "redis" not in text
    def test_resolver(self):
        assert open("/etc/resolv.conf").read().split() == ["nameserver", "127.0.0.1"]
    def test_locale(self):
        locale.setlocale(locale.LC_ALL, "en_US.UTF-8")
        assert locale.currency(1234.5, grouping=True) == "$1,234.50"
"""
    with site.prepare({".env.example": EXAMPLE, "test_a.py": test}).open() as workspace:
        assert [case.outcome for case in run_suite(workspace).cases.values()] == ["passed"] * 3
        assert workspace.patch() == b""


def test_a_server_with_more_tests_wins_over_a_client_with_more_files(recipe):
    client = {f"js/i18n/{number}.js": "" for number in range(9)} | {"js/a.test.js": "test()"}
    client["package.json"] = '{"main": "js/a.js", "scripts": {"test": "jest"}}'
    (project,) = recipe(PYTEST | client).projects
    assert project.stack == "python" and "the node tests are not" in project.notes[0]
