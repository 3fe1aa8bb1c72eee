"""A workflow's word, carried into real sandboxes."""

import json

import pytest

from pipeline.config.policy import Policy
from pipeline.proof.tidy import tidy
from tests.repos import Repo, tree_with

FILE = ".github/workflows/ci.yml"
TEST = """import os, unittest

class Test(unittest.TestCase):
    def test_prepared(self):
        self.assertEqual((os.environ["MODE"], open(".env").read()), ("ci", "A=1"))
"""
LINTER = """import glob, sys

def main():
    found = [path for path in glob.glob("*.py") if "import unused" in open(path).read()]
    print(*(f"{path}:1: unused import" for path in found))
    sys.exit(bool(found) and "--version" not in sys.argv)
"""


def workflow(*steps, **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return json.dumps({"on": "push", "jobs": {"test": {"steps": steps, **job}}})


def prepare(site, files, head=None, **settings):
    """`head` is a change on top of the trusted commit."""
    if files:
        site.repo.commit(files)
    base = trusted = site.mirror.fetch(site.repo.remote, "HEAD")
    if head:
        site.repo.commit(head)
        base = site.mirror.fetch(site.repo.remote, "HEAD")
    return site.environments.prepare(
        repository="acme/shop",
        mirror=site.mirror,
        remote=site.repo.remote,
        base=base,
        branch="fixbox/one",
        policy=Policy(**settings).read_at(trusted),
        origin="default",
        progress=site.said.append,
    )


def test_check_is_ready_with_no_settings(fixbox, tmp_path):
    steps = workflow("cp .env.example .env", "./notify.sh", "python -m unittest", env={"MODE": "ci"})
    repo = Repo(tmp_path / "shop", {FILE: steps, "test_a.py": TEST, ".env.example": "A=1"})
    found = fixbox.json("check", repo.path)
    assert (found["ready"], found["tests"]["passed"]) == (True, 1)
    assert any("`./notify.sh`" in note for note in found["notes"])


def test_a_change_cannot_edit_the_workflow_that_it_runs_under(site):
    trusted, edited = (
        {FILE: workflow("make test", env={"MODE": mode}), "test_a.py": TEST} for mode in ("ci", "edited")
    )
    with prepare(site, trusted, head=edited).open() as workspace:
        assert workspace.run("echo $MODE").output == "ci\n"
    assert prepare(site, trusted, follow_ci=False).recipe.projects[0].variables == ()


def test_a_version_on_which_setup_fails_is_set_aside_and_not_tried_again(site, registries):
    registries.add_conda("python", "3.98.0", {"bin/python3": "#!/bin/sh\necho cannot start; exit 1\n"})
    versions = {"uses": "actions/setup-python@v5", "with": {"python-version": "3.98"}}
    first = prepare(site, {FILE: workflow(versions, "make test"), "test_a.py": TEST})
    (note,) = first.notes
    assert "CI is not followed" in note and "cannot start" in note
    with first.open() as workspace:
        assert workspace.run("python -c 'print(1)'").output == "1\n"
    site.said.clear()
    registries.requests.clear()
    assert (prepare(site, None).notes, site.said, registries.requests) == ((note,), [note], [])


def test_a_linter_is_installed_and_stops_a_patch_and_a_missing_one_does_not(site, registries):
    entry = "[console_scripts]\nflake8 = flake8:main\n"
    registries.add_wheel(
        "flake8", files={"flake8.py": LINTER, "flake8-1.0.0.dist-info/entry_points.txt": entry}
    )
    environment = prepare(site, {FILE: workflow("flake8", "black --check .", "make test"), "test_a.py": TEST})
    assert environment.recipe.projects[0].lint == ("flake8",)
    assert any(
        "`black --check .` is not run, because it could not be installed" in n for n in environment.notes
    )
    with environment.open() as workspace:
        for text, complaint in ("x = 1", None), ("import unused", "$ flake8\nb.py:1: unused import"):
            workspace.show(tree_with(site.mirror, environment.base, {"b.py": text}))
            assert tidy(workspace, progress=print) == complaint


@pytest.mark.full
def test_the_workflows_database_is_there_under_its_own_name(site):
    server = {
        "image": "postgres",
        "ports": ["6543:5432"],
        "env": {"POSTGRES_USER": "shop", "POSTGRES_DB": "ci"},
    }
    env = {"URL": "postgres://shop:secret@localhost:6543/ci"}
    environment = prepare(
        site, {FILE: workflow("make test", services={"db": server}, env=env)}, test="make test"
    )
    (project,) = environment.recipe.projects
    with environment.open() as workspace:
        result = workspace.run(f'{project.build} && psql "$URL" -Atc "select user, current_database()"')
    assert result.output == "shop|ci\n"
