import json

import pytest

from tests.fakes.model import ModelServer
from tests.fakes.registries import Registries
from tests.repos import Repo
from tests.world import DONE, FIX, REPORT, SHOP

TEST = "require('node:test')('adds', () => require('node:assert').equal(require('core'), 1))"


def test_a_monorepo_is_ready_without_tests_at_its_root(fixbox, tmp_path):
    scripts = {"pretest": "cp a.txt a.test.js", "test": "node --test && karma start"}
    files = {
        "package.json": json.dumps({"workspaces": ["core", "web"], "scripts": {"test": "npm test -ws"}}),
        "core/package.json": json.dumps({"name": "core", "version": "1.0.0"}),
        "core/index.js": "module.exports = 1",
        "web/package.json": json.dumps({"name": "web", "scripts": scripts}),
        "web/a.txt": TEST,
    }
    found = fixbox.json("check", Repo(tmp_path / "shop", files).path)
    assert (found["ready"], found["tests"]["passed"]) == (True, 1)
    (note,) = found["notes"]
    assert "`karma start`" in note and '`test` under [projects."web"]' in note


def test_each_test_step_gives_its_own_results(fixbox, tmp_path):
    test = "require('node:test')('x', () => require('node:assert').ok(process.env.X))"
    scripts = {"test": "node --test t/a.js && npm run again", "again": "cd t && X=1 node --test a.js"}
    files = {"package.json": json.dumps({"scripts": scripts}), "t/a.js": test}
    tests = fixbox.json("check", Repo(tmp_path / "shop", files).path)["tests"]
    assert (tests["passed"], tests["already_failing"]) == (1, ["t/a.js::x"])


def test_red_tests_come_with_the_release_that_ran_them(fixbox, tmp_path):
    found = fixbox.json("check", Repo(tmp_path / "shop", SHOP | {".python-version": "3\n"}).path)
    assert found["status"] == "ready"
    assert f"The red tests ran on the Python {found['toolchains']['python']} " in found["notes"][-1]


ADDS = "require('node:test')('adds', () => {})"
NEEDS_A_MODULE = SHOP | {"test_export.py": "import absent_module"}


def package(**fields):
    return json.dumps({"scripts": {"test": "node --test"}} | fields)


def test_several_repositories_end_with_a_table(fixbox, tmp_path):
    trees = {"fine": SHOP, "lacking": NEEDS_A_MODULE, "prose": {"README.md": "Words"}}
    paths = [Repo(tmp_path / name, files).path for name, files in trees.items()]
    found = fixbox.json("check", *paths, status=1)
    assert [(one["status"], one["ready"]) for one in found] == [
        ("ready", True),
        ("degraded", False),
        ("failed", False),
    ]
    ours, red = found[1]["tests"]["failures"]
    assert (ours["error"], ours["tests"]) == (
        "ModuleNotFoundError: No module named 'absent_module'",
        ["test_export"],
    )
    assert "`setup`" in ours["remedy"]
    assert (red["tests"], red["remedy"]) == (["test_shop.Shop.test_total"], None)

    printed = fixbox.cli("check", *paths, env={"COLUMNS": "200"}).stdout
    assert "No module named 'absent_module'" in printed
    *rows, _, total = printed.splitlines()[-5:]
    assert [row.split()[1:] for row in rows] == [
        ["ready", "1", "1", "0", "0"],
        ["degraded", "1", "1", "1", "0"],
        ["failed", "0", "0", "0", "0"],
    ]
    assert total == "1 of 3 repositories are ready."


def test_a_run_on_a_degraded_baseline_says_so_and_waits_for_a_person(fixbox, tmp_path):
    repo = Repo(tmp_path / "shop", NEEDS_A_MODULE)
    with ModelServer() as model:
        model.script(FIX, DONE)
        run = fixbox.json("fix", repo.path, "--issue", REPORT, env=model.env("anthropic"), status=3)
    assert (run["verdict"], run["flags"], run["state"]) == (
        "proven",
        ["baseline_degraded"],
        "awaiting_publish",
    )
    assert "absent_module" in fixbox.cli("show", run["id"]).stdout


def test_every_host_to_allow_is_named_and_no_note_is_lost_when_setup_fails(fixbox, tmp_path):
    with Registries() as own, Registries() as first, Registries() as second:
        (fixbox.home / "config.toml").write_text(f'[gateway]\nnpm = "{own.url}/npm/"')
        files = {
            ".npmrc": f"@acme:registry={first.url}\n@other:registry={second.url}\n",
            "package.json": package(
                dependencies={"@acme/paths": "1.0.0"}, scripts={"test": "node --test && karma start"}
            ),
            "docs/requirements.txt": f"theme @ git+{first.url}/theme.git@v1\n",
            "sum.test.js": ADDS,
        }
        found = fixbox.json("check", Repo(tmp_path / "shop", files).path, status=1)
        assert not first.requests and not second.requests
    assert (found["status"], found["projects"][0]["test"]) == ("failed", "node --test")
    assert "refused @acme/paths" in found["problem"]
    left_out, registries, repositories = found["notes"]
    assert "`karma start`" in left_out
    assert f"{first.url} (named in .npmrc)" in registries and second.url in registries
    assert f"{first.url}/theme " in repositories and "`git_dependencies`" in repositories


def test_tests_see_an_ordinary_ci_machine(fixbox, tmp_path):
    tests = """
        const assert = require('node:assert'), os = require('node:os'), test = require('node:test');
        const { PassThrough } = require('node:stream');
        test('the left arrow moves the cursor', () => {
          const streams = { input: new PassThrough(), output: new PassThrough(), terminal: true };
          const line = require('node:readline').createInterface(streams);
          line.write('abc');
          line.write(null, { name: 'left' });
          line.close();
          assert.equal(line.cursor, 2);
        });
        test('user and home', () => {
          const { username, homedir } = os.userInfo();
          const { USER, LOGNAME, HOME } = process.env;
          assert.deepEqual([USER, LOGNAME, HOME], [username, username, homedir]);
          require('node:fs').writeFileSync(`${homedir}/.settings`, '');
        });
        test('locale', () => assert.equal(require('node:child_process').execSync('printf é | wc -m'), 1));
        test('loopback names', async () => {
          const address = async (...query) => (await require('node:dns/promises').lookup(...query)).address;
          for (const name of ['localhost', 'localhost.localdomain', os.hostname()])
            assert.equal(await address(name), '127.0.0.1');
          assert.equal(await address('localhost', 6), '::1');
        });
    """
    found = fixbox.json(
        "check", Repo(tmp_path / "keys", {"package.json": package(), "a.test.js": tests}).path
    )
    assert (found["status"], found["tests"]["passed"], found["tests"]["failures"]) == ("ready", 4, [])


def test_a_backend_is_tested_beside_a_frontend_that_needs_a_browser(fixbox, tmp_path):
    files = {
        "package.json": package(workspaces=["frontend"], scripts={"test": "bun run --filter frontend test"}),
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["backend"]',
        "frontend/package.json": package(name="frontend", scripts={"test": "bunx playwright test"}),
        **{f"frontend/src/{name}.ts": "" for name in ("basket", "footer", "header", "menu")},
        "backend/pyproject.toml": '[project]\nname = "api"\nversion = "1"',
        "backend/test_api.py": "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass",
    }
    found = fixbox.json("check", Repo(tmp_path / "shop", files).path)
    assert (found["status"], found["tests"]["passed"]) == ("ready", 1)
    assert [project["path"] for project in found["projects"] if project["test"]] == ["backend"]
    assert "`bunx playwright test`" in found["notes"][0]
    assert not any("python tests are not" in note for note in found["notes"])


@pytest.mark.full
def test_django_collects_its_static_files_first(fixbox, tmp_path):
    files = {
        "requirements.txt": "django>=4.2,<5.3",
        "manage.py": "import os, django.core.management as management\n"
        "os.environ['DJANGO_SETTINGS_MODULE'] = 'kiosk.settings'\nmanagement.execute_from_command_line()",
        "kiosk/__init__.py": "",
        "kiosk/static/look.css": "p { color: teal }",
        "kiosk/settings.py": "INSTALLED_APPS = ['django.contrib.staticfiles', 'kiosk']\n"
        "STATIC_URL, STATIC_ROOT = '/static/', 'collected'\n"
        "STORAGES = {'staticfiles': {'BACKEND':\n"
        "'django.contrib.staticfiles.storage.ManifestStaticFilesStorage'}}",
        "kiosk/tests.py": "from django.templatetags.static import static\n"
        "from django.test import SimpleTestCase\n"
        "class Pages(SimpleTestCase):\n    def test_look(self): self.assertIn('look', static('look.css'))",
    }
    found = fixbox.json("check", Repo(tmp_path / "kiosk", files).path)
    assert (found["status"], found["tests"]["passed"], found["tests"]["failures"]) == ("ready", 1, [])


@pytest.mark.full
def test_yarn_keeps_no_native_tool_for_another_platform(fixbox, tmp_path):
    """esbuild comes in 25 packages of 10 MB, which together are over this scratch space."""
    files = {
        "package.json": package(devDependencies={"esbuild": "0.24.2"}),
        "yarn.lock": "# yarn lockfile v1\n",
        ".fixbox.toml": "caps.scratch_mb = 200",
        "a.test.js": "require('node:test')('compiles', () => { require('esbuild').transformSync('1') })",
    }
    found = fixbox.json("check", Repo(tmp_path / "tools", files).path)
    assert (found["status"], found["tests"]["passed"]) == ("ready", 1)
