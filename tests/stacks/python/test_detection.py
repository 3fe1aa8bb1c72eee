"""What is detected of Python projects."""

import json

import pytest

PIP = "python -m pip install"
PACKAGE = "[build-system]\nrequires = ['hatchling']\n[project]\nname = 'shop'\n"
PYTEST = {"shop.py": "", "tests/test_shop.py": "def test_x(): pass\n"}
CASE = "import unittest\nclass T(unittest.TestCase): pass\n"


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        ({}, f"{PIP} pytest"),
        ({"pytest.ini": "[pytest]\naddopts = --cov=shop"}, f"{PIP} pytest pytest-cov"),
        (
            {"pyproject.toml": PACKAGE + "optional-dependencies = {test = ['pytest'], docs = ['sphinx']}"},
            f"{PIP} -e '.[test]'",
        ),
        (
            {
                "pyproject.toml": PACKAGE
                + "[dependency-groups]\ntests = [{include-group = 'b'}]\nb = ['pytest<9']"
            },
            f"{PIP} -e . 'pytest<9'",
        ),
        (
            {"pyproject.toml": PACKAGE + "[dependency-groups]\ndev = ['sphinx', 'freezegun']"},
            f"{PIP} -e . freezegun pytest",
        ),
        ({"pyproject.toml": "[project]\nname = 'app'\ndependencies = ['flask']"}, f"{PIP} flask pytest"),
        ({"setup.py": "T = ['pytest']\nsetup(extras_require={'testing': T})"}, f"{PIP} -e '.[testing]'"),
        (
            {"setup.cfg": "[metadata]\nname = shop\n[options.extras_require]\ntests =\n  pytest\n"},
            f"{PIP} -e '.[tests]'",
        ),
        (
            {"requirements.txt": "flask", "requirements-test.txt": "pytest", "requirements-docs.txt": "furo"},
            f"{PIP} -r requirements.txt && {PIP} -r requirements-test.txt",
        ),
        ({"requirements/dev.txt": "pytest\r\n".encode("utf-16")}, f"{PIP} -r requirements/dev.txt"),
        (
            {"tox.ini": "[testenv]\ndeps =\n  pytest\n  py27: mock\n  -r{toxinidir}/ci.txt"},
            f"{PIP} -r ci.txt && {PIP} pytest",
        ),
        (
            {"setup.py": "setup(name='shop')", "requirements.txt": "-e .\ntwine\npytest==8\nshop==0.1\n"},
            f"{PIP} -e . pytest==8",
        ),
        (
            {
                "pyproject.toml": PACKAGE + "optional-dependencies = {test = ['pytest']}",
                "requirements.txt": "flask==3\nblack\njupyter-client\npytest==7\n",
                "shop.py": "import jupyter_client",
            },
            f"{PIP} -e '.[test]' flask==3 jupyter-client",
        ),
        (
            {
                "setup.py": "setup(name='shop')",
                "requirements.txt": "-r base.txt\nblack\n",
                "requirements-test.txt": "pytest",
            },
            f"{PIP} -r requirements.txt && {PIP} -r requirements-test.txt && {PIP} -e .",
        ),
        ({"Pipfile": "[packages]\nflask = '>=3'\n[dev-packages]\npytest = '*'"}, f"{PIP} pytest 'flask>=3'"),
        (
            {
                "pyproject.toml": PACKAGE + "optional-dependencies = {yaml = ['PyYAML'], x = ['numpy']}",
                "tests/test_yaml.py": "import yaml\nimport undeclared\n",
            },
            f"{PIP} -e . PyYAML pytest",
        ),
        (
            {"pyproject.toml": PACKAGE + "[dependency-groups]\ntest = ['pytest']", "uv.lock": ""},
            "uv sync --frozen --inexact --compile-bytecode --group test",
        ),
        (
            {"pyproject.toml": "[tool.poetry.group.test.dependencies]\npytest = '^8'"},
            "poetry install --no-interaction --compile --with test --no-root",
        ),
    ],
)
def test_python_test_dependencies_are_found(recipe, files, setup):
    (project,) = recipe(PYTEST | files).projects
    assert (project.setup, project.test, project.runner) == (setup, "python -m pytest", "pytest")
    assert project.detected_from


@pytest.mark.parametrize(
    ("files", "test"),
    [
        ({"test_shop.py": CASE}, "python -m unittest discover"),
        ({"tests/test_shop.py": CASE}, "python -m unittest discover -s tests"),
        ({"tests/test_shop.py": CASE, "tests/__init__.py": ""}, "python -m unittest discover"),
        ({"shop_test.py": CASE}, "python -m unittest discover -p '*test*.py'"),
        ({"manage.py": "import django", "shop/tests.py": CASE}, "python manage.py test"),
        ({"site/manage.py": "import django", "site/shop/tests.py": CASE}, "cd site && python manage.py test"),
        ({"example/manage.py": "import django", "test_shop.py": CASE}, "python -m unittest discover"),
    ],
)
def test_python_without_pytest(recipe, files, test):
    (project,) = recipe(files).projects
    assert (project.setup, project.test, project.runner) == (None, test, "unittest")


def test_pytest_finds_the_settings_beside_a_manage_py_one_folder_down(recipe):
    files = {"site/manage.py": "import django", "site/pytest.ini": "[pytest]", "site/shop/tests.py": CASE}
    (project,) = recipe(files).projects
    assert (project.test, project.import_roots) == ("python -m pytest site", (".", "site"))


def test_django_tests_that_no_one_site_holds_earn_a_note(recipe):
    site = {"manage.py": "import django", "tests.py": "import django.test"}
    (project,) = recipe({f"{name}/{path}": text for name in "ab" for path, text in site.items()}).projects
    assert "manage.py" in project.notes[0] and "`test` in .fixbox.toml" in project.notes[0]


@pytest.mark.parametrize(
    ("dependencies", "uv_is_stale", "poetry_is_stale"),
    [
        (["Six >= 1; python_version > '3'"], False, False),
        (["six>=1", "attrs"], True, True),
        (["six>=2"], True, True),
        (["six[fast]>=1"], True, False),
    ],
)
def test_a_stale_lock_file_is_brought_up_to_date(recipe, dependencies, uv_is_stale, poetry_is_stale):
    files = PYTEST | {"pyproject.toml": f"{PACKAGE}dependencies = {json.dumps(dependencies)}"}
    uv = "[[package]]\nname = 'shop'\nsource = {editable = '.'}\n"
    uv += "metadata.requires-dist = [{name = 'six', specifier = '>=1'}]"
    poetry = "[[package]]\nname = 'six'\nversion = '1.5'"
    assert ("--frozen" not in recipe(files | {"uv.lock": uv}).projects[0].setup) == uv_is_stale
    setup = recipe(files | {"poetry.lock": poetry}).projects[0].setup
    assert setup.startswith("poetry lock") == poetry_is_stale


def test_the_one_member_of_a_uv_workspace_is_the_project_and_follows_the_roots_lock(recipe):
    files = {"pyproject.toml": "[tool.uv.workspace]\nmembers = ['api']", "uv.lock": "version = 1"}
    (project,) = recipe(files | {"api/pyproject.toml": PACKAGE, "api/test_a.py": CASE}).projects
    assert (project.path, project.setup) == ("api", "uv sync --frozen --inexact --compile-bytecode")
