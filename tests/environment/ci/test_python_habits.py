"""What Python projects' workflows commonly do."""

import pytest

from tests.environment.ci.workflows import PYTHON, job

SERVICES = {
    "pg": {"image": "postgres:17", "ports": ["5432:5432"]},
    "db": {"image": "mariadb:11.8", "ports": ["3306:3306"], "env": {"MARIADB_DATABASE": "ci"}},
}


@pytest.mark.parametrize(
    ("address", "services"), [("sqlite:////tmp/a.db", ()), ("mysql://root@db/ci", ("postgresql", "mysql"))]
)
def test_mysql_stands_in_for_mariadb_and_a_row_on_sqlite_needs_neither(follow, address, services):
    files = PYTHON | {"requirements.txt": "pytest\npsycopg\npymysql"}
    found = follow(files, job("pytest", services=SERVICES, env={"URI": address}))
    (project,) = found.projects
    assert (found.services, project.notes) == (services, ())
    assert ("CREATE DATABASE IF NOT EXISTS `ci`" in (project.build or "")) == bool(services)
    assert not [wish for wish in project.wishes if "11" in repr(wish)]


def test_a_task_and_a_subshell_are_looked_into(follow):
    tasks = "[tool.poe.tasks]\nci = ['ext', 'unit']\next.shell = '(cd c && gcc a.c -shared -o a.so)'\n"
    files = PYTHON | {"pyproject.toml": tasks + "unit = 'pytest -m quick'", "c/a.c": ""}
    (project,) = follow(files, job("poetry run poe ci")).projects
    assert project.build == "(cd c && gcc a.c -shared -o a.so || true)"
    assert project.test == "python -m pytest -m quick"
