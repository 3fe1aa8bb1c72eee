"""A fix that adds a dependency, from the webhook to a lock that its tool accepts. Registries are real."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.fakes.model import bash, say, write
from tests.repos import Repo, git

UV = Path(sys.executable).with_name("uv")


@dataclass
class Story:
    lock: str
    manifest: str
    written: object
    """The manifest's text, for a table of dependencies."""
    files: dict
    fix: dict
    old: tuple[str, str, str]
    """A dependency, the old version that is locked, and the range that would allow a newer one."""
    new: tuple[str, str]
    added: str
    relock: str
    frozen: str
    install: str = ""
    """Puts the tool into $TOOLS/bin, for use outside Fixbox."""
    env: dict = field(default_factory=dict)


def python(lock, tool, tail, relock, frozen, written=None):
    def pyproject(needs):
        listed = json.dumps([name + versions for name, versions in needs.items()])
        head = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n'
        return f"{head}dependencies = {listed}\n{tail}"

    test = "import unittest\n\nimport shop\n\n\nclass Shop(unittest.TestCase):\n    def test_year(self):\n"
    files = {
        "shop.py": "def year(text):\n    return int(text[:4])\n",
        "test_shop.py": f"{test}        self.assertEqual(shop.year('1 May 2020'), 2020)\n",
    }
    fix = {"shop.py": "from dateutil.parser import parse\n\n\ndef year(text):\n    return parse(text).year\n"}
    return Story(
        *(lock, "pyproject.toml", written or pyproject, files, fix),
        old=("idna", "==3.4", ">=3"),
        new=("python-dateutil", "==2.9.0.post0"),
        added="python-dateutil 2.9.0.post0 added; six 1.",
        relock=relock,
        frozen=f"{frozen} && .venv/bin/python -m unittest",
        install=f"{UV} venv --python {sys.executable} $TOOLS && {UV} pip install --python $TOOLS {tool}",
        env={"POETRY_VIRTUALENVS_IN_PROJECT": "true", "POETRY_KEYRING_ENABLED": "false"},
    )


def poetry_1(needs):
    listed = "".join(f'{name} = "{versions}"\n' for name, versions in needs.items())
    return f'[tool.poetry]\npackage-mode = false\n\n[tool.poetry.dependencies]\npython = "^3.11"\n{listed}'


def node(lock, relock, frozen, tool="", manager=None, more=None):
    def package(needs):
        fields = {"name": "shop", "scripts": {"test": "node --test"}, "dependencies": needs}
        return json.dumps(fields | ({"packageManager": manager} if manager else {}), indent=2) + "\n"

    files = {
        ".gitignore": "node_modules\n.yarn\n",
        "odd.js": "module.exports = (n) => n % 2 === 1;\n",
        "odd.test.js": "require('node:test')('neg', () => require('node:assert')(require('./odd')(-3)));\n",
    }
    return Story(
        *(
            lock,
            "package.json",
            package,
            files | (more or {}),
            {"odd.js": "module.exports = require('is-odd');\n"},
        ),
        old=("escape-string-regexp", "1.0.3", "^1.0.0"),
        new=("is-odd", "3.0.1"),
        added="is-number 6.0.0 added; is-odd 3.0.1 added",
        relock=relock,
        frozen=f"{frozen} && node --test",
        install=tool and f"npm install --global --prefix $TOOLS {tool}",
        env={
            "npm_config_omit_lockfile_registry_resolved": "false",
            "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
            "YARN_NPM_REGISTRY_SERVER": "$(npm config get registry)",
        },
    )


def cargo_toml(needs):
    listed = "".join(f'{name} = "{versions}"\n' for name, versions in needs.items())
    return f'[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n\n[dependencies]\n{listed}'


def go_mod(needs):
    return "module shop\n\ngo 1.19\n" + "".join(
        f"\nrequire {name} {version}\n" for name, version in needs.items()
    )


POETRY = "[tool.poetry]\npackage-mode = false\n"
STORIES = {
    "npm": node("package-lock.json", "npm install", "npm ci"),
    "pnpm": node(
        *("pnpm-lock.yaml", "pnpm install --no-frozen-lockfile", "pnpm install --frozen-lockfile"),
        *("pnpm@10.18.0", "pnpm@10.18.0"),
    ),
    "yarn1": node("yarn.lock", "yarn install", "yarn install --frozen-lockfile", "yarn@1"),
    "yarn4": node(
        *("yarn.lock", "yarn install", "yarn install --immutable", "@yarnpkg/cli-dist@4.9.2", "yarn@4.9.2"),
        more={".yarnrc.yml": "nodeLinker: node-modules\n"},
    ),
    "bun": node("bun.lock", "bun install", "bun install --frozen-lockfile", "bun@1.3.11", "bun@1.3.11"),
    "uv": python("uv.lock", "uv", "", "uv lock", "uv sync --locked"),
    "poetry2": python(
        "poetry.lock", "poetry", POETRY, "poetry lock", "poetry check --lock && poetry install"
    ),
    "poetry1": python(
        *(
            "poetry.lock",
            "poetry==1.8.5",
            "",
            "poetry lock --no-update",
            "poetry check --lock && poetry install",
        ),
        written=poetry_1,
    ),
    "cargo": Story(
        *("Cargo.lock", "Cargo.toml", cargo_toml),
        files={
            ".gitignore": "target\n",
            "src/lib.rs": "pub fn shown(n: i32) -> String {\n    n.abs().to_string()\n}\n",
            "tests/shown.rs": '#[test]\nfn negative() {\n    assert_eq!(shop::shown(-1), "-1");\n}\n',
        },
        fix={"src/lib.rs": "pub fn shown(n: i32) -> String {\n    itoa::Buffer::new().format(n).into()\n}\n"},
        old=("cfg-if", "=1.0.0", "1"),
        new=("itoa", "=1.0.11"),
        added="itoa 1.0.11 added",
        relock="cargo fetch",
        frozen="cargo test --locked",
    ),
    "go": Story(
        *("go.sum", "go.mod", go_mod),
        files={
            "id.go": 'package shop\n\nimport _ "github.com/pkg/errors"\n',
            "valid.go": "package shop\n\nfunc Valid(id string) bool { return true }\n",
            "valid_test.go": 'package shop\n\nimport "testing"\n\n'
            'func TestValid(t *testing.T) {\n\tif Valid("no") {\n\t\tt.Fail()\n\t}\n}\n',
        },
        fix={
            "valid.go": 'package shop\n\nimport "github.com/google/uuid"\n\n'
            "func Valid(id string) bool { return uuid.Validate(id) == nil }\n"
        },
        old=("github.com/pkg/errors", "v0.8.1", "v0.8.1"),
        new=("github.com/google/uuid", "v1.6.0"),
        added="github.com/google/uuid v1.6.0 added",
        relock="go mod tidy",
        frozen="go test -mod=readonly ./...",
        env={"GOSUMDB": "off"},
    ),
}


def in_one_spelling(lock):
    """Poetry orders a new package's Python versions one way from PyPI, and another from any other index."""
    return re.sub(
        r'(?m)^(python-versions = )"(.*)"', lambda m: m[1] + str(sorted(re.split(", ?", m[2]))), lock
    )


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.full if name == "npm" else pytest.mark.slow) for name in STORIES],
)
def test_a_new_dependency_arrives_with_its_lock(world, tmp_path, monkeypatch, name):
    monkeypatch.setattr(world, "patience", 500)
    story, tools = STORIES[name], tmp_path / "tools"
    exports = "".join(f"export {variable}={value}; " for variable, value in story.env.items())

    def outside(command, folder):
        env = os.environ | {
            "TOOLS": str(tools),
            "PATH": f"{tools}/bin:{os.environ['PATH']}",
            "UV_NATIVE_TLS": "1",
        }
        env.pop("VIRTUAL_ENV", None)
        done = subprocess.run(
            ["bash", "-c", exports + command], cwd=folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def locked(files):
        author.write(files)
        outside(story.relock, author.path)
        return (author.path / story.lock).read_text()

    author, (old, pinned, loose) = Repo(tmp_path / "author"), story.old
    outside(story.install, tmp_path)
    locked(story.files | {story.manifest: story.written({old: pinned})})
    before = {story.manifest: story.written({old: loose})}
    before[story.lock] = locked(before)
    fix = story.fix | {story.manifest: story.written(dict([(old, loose), story.new]))}

    repository = world.hub.repository(f"acme/locked-{name}", story.files | before)
    by_hand = bash(f"echo >> {story.lock}; echo by-hand >> {story.lock}")
    steps = [*(write(path, text) for path, text in fix.items()), by_hand, say("It needed a library.")]
    issue = world.labelled_issue(*steps, repository=repository)
    held = world.run(repository)
    assert (held.state, held.flag_names) == ("awaiting_publish", ["dependencies_changed"]), held.reason
    assert f"`{story.lock}` was changed, but that edit is left out" in issue.status
    assert "by-hand" not in issue.status

    world.command(issue, "/fixbox approve")
    run = world.run(repository)
    assert run.state == "in_review", run.reason
    (pull,) = repository.pulls
    assert "**Proven" in pull.body and story.added in pull.body
    assert pull.read(story.manifest) == fix[story.manifest]
    # Byte for byte what its author would have got, with the old dependency where it was.
    assert in_one_spelling(pull.read(story.lock)) == in_one_spelling(locked(fix))
    (lock,) = world.json("show", run.id)["lock_files"]
    assert (lock["path"], lock["outcome"], lock["approved"]) == (story.lock, "updated", held.digest)
    assert [approval.digest for approval in run.approvals] == [held.digest] != [run.digest]

    git(tmp_path, "clone", "--quiet", "--branch", pull.branch, str(repository.bare.path), "clone")
    outside(story.frozen, tmp_path / "clone")
    assert git(tmp_path / "clone", "status", "--porcelain", "--untracked-files=no") == ""
