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
HOOKS = "repos: [{rev: v0.6.9, hooks: [{id: ruff, args: [--fix]}, {id: ruff-format}]}]"
PACKAGE = json.dumps({"scripts": {"test": "node --test"}})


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


def test_a_workflow_gets_a_later_patch_release_than_the_host_has(site, registries):
    (own,) = prepare(site, {"test_a.py": TEST}).toolchains.by_project["."]
    line = ".".join(map(str, own.version[:2]))
    sets_up = {"uses": "actions/setup-python@v5", "with": {"python-version": line}}
    files = {FILE: workflow(sets_up, "make test")}
    registries.add_conda("python", f"{line}.999", {"bin/python3": f'#!/bin/sh\nexec {own.program} "$@"\n'})
    assert list(prepare(site, files).toolchains.layers) == [f"python-{line}.999"]
    assert not prepare(site, None, setup="").toolchains.layers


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


def test_what_ci_installs_is_there_and_what_it_cannot_is_a_note(site, registries):
    registries.add_wheel("extra", files={"extra.py": "VALUE = 7"})
    steps = workflow("pip install absent", "pip install extra", "python -m unittest")
    environment = prepare(site, {FILE: steps, "test_a.py": TEST})
    assert len(environment.notes) == 1, environment.notes
    assert environment.notes[0].startswith("CI's `python -m pip install absent` failed")
    with environment.open() as workspace:
        assert workspace.run("python -c 'import extra; print(extra.VALUE)'").output == "7\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "step", "path", "untidy", "tidied"),
    [
        (
            {".pre-commit-config.yaml": HOOKS, "test_a.py": "x = 1\n"},
            "pre-commit run -a",
            "b.py",
            "import os\nx=1",
            "x = 1\n",
        ),
        (
            {"package.json": PACKAGE, "Makefile": "lint:\n\tnpx prettier@3.3.3 -c '*.js'\n", "a.js": ""},
            "make lint",
            "b.js",
            "x=1",
            "x = 1;\n",
        ),
    ],
    ids=["ruff", "prettier"],
)
def test_a_real_linter_from_the_workflow_mends_a_patch(make_site, files, step, path, untidy, tidied):
    online = make_site({})
    environment = prepare(online, files | {FILE: workflow(step, "make test")})
    with environment.open() as workspace:
        workspace.show(tree_with(online.mirror, environment.base, {path: untidy}))
        assert tidy(workspace, progress=print) is None
        assert workspace.run(f"cat {path}").output == tidied


@pytest.mark.slow
def test_the_workflows_mysql_has_its_database_and_passwords(make_site):
    env = {
        "MYSQL_ROOT_PASSWORD": "it's",
        "MYSQL_USER": "shop",
        "MYSQL_PASSWORD": "pw",
        "MYSQL_DATABASE": "ci",
    }
    steps = workflow("make test", services={"db": {"image": "mysql:8", "env": env}})
    environment = prepare(make_site({}), {FILE: steps}, test="make test")
    (project,) = environment.recipe.projects
    client = "mysql -h 127.0.0.1 -N"
    logins = f"""{client} -ushop -ppw ci -e 'select 1' && {client} -uroot -p"it's" -e 'select 2'"""
    with environment.open() as workspace:
        result = workspace.run(f"{project.build} && {project.build} && ({logins}) 2>/dev/null")
    assert result.output == "1\n2\n"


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
