"""Real layers in real sandboxes, from a channel on loopback."""

import gc
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.config.gateway import GatewaySettings
from pipeline.environment.gateway.upstreams import Upstreams
from pipeline.environment.toolchain_supply import MissingToolchain
from pipeline.environment.toolchains.store import ToolchainStore
from pipeline.stacks.go.ecosystem import GoEcosystem
from pipeline.stacks.node.versions import NODE
from pipeline.wiring import stacks
from tests.fakes.registries import PASSWORD
from tests.repos import Repo

PACKAGE = {"package.json": '{"scripts": {"test": "node --test"}}'}


def publish(registries, version, **more):
    return registries.add_conda(
        "nodejs", version, {"bin/node": f"#!/bin/sh\necho {version} in PREFIX\n"}, **more
    )


def versions(environment):
    return environment.toolchains.versions(environment.recipe.projects)


def test_a_layer_is_fetched_once_shared_and_pruned_when_nobody_holds_it(site, registries):
    scripts = {
        "bin/.helper-post-link.sh": "#!/bin/sh\ntouch $0.ran\n",
        "bin/helper": "#!/bin/sh\necho helped\n",
    }
    registries.add_conda("helper", "1.0", scripts)
    chosen = publish(registries, "98.2.0", depends=["helper"])
    publish(registries, "98.1.0"), publish(registries, "99.0.0")
    environment = site.prepare(PACKAGE | {".nvmrc": "98"})
    assert (versions(environment), environment.notes) == ({"node": "98.2.0"}, ())
    place = NODE.place((98, 2, 0))
    with environment.open() as workspace:
        assert workspace.run("node; helper").output == f"98.2.0 in {place}\nhelped\n"
        assert workspace.run(f"touch {place}/bin/node").status
    store = site.settings.home / "toolchains"
    assert not list(store.rglob("*.ran"))

    asked = len(registries.requests)
    assert site.prepare().cached
    assert (len(registries.requests), registries.downloads(chosen)) == (asked, 1)

    site.environments.prune(0)
    assert list(store.glob("node-*"))
    del environment, workspace
    gc.collect()
    assert site.environments.prune(0) == 0
    assert not list(store.iterdir())


def test_each_project_has_its_own_version_and_the_nearest_is_named(site, registries):
    publish(registries, "98.2.0"), publish(registries, "99.0.0")
    files = {f"{folder}/package.json": PACKAGE["package.json"] for folder in "ab"}
    environment = site.prepare(files | {"a/.nvmrc": "98.1.0", "b/.nvmrc": "99"})
    with environment.open() as workspace:
        said = [workspace.run("node", project=one).output.split()[0] for one in environment.recipe.projects]
    assert said == ["98.2.0", "99.0.0"]
    (note,) = environment.notes
    assert note.startswith("The project needs Node 98.1.0 (a/.nvmrc) and the sandbox has 98.2.0: ")


def test_workers_that_ask_together_share_one_download(site, registries):
    published = publish(registries, "98.2.0")

    def fetch(_):
        return ToolchainStore(site.settings).layer(NODE, (98, 2, 0), "2.36", print, lambda: None).data

    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(fetch, range(3)))
    assert (folder / "bin/node").exists()
    assert registries.downloads(published) == 1


def test_the_root_s_own_toolchain_needs_no_channel(site, registries):
    environment = site.prepare({"pyproject.toml": "[project]\nname = 'a'\nrequires-python = '>=3.8'\n"})
    assert (environment.toolchains.layers, environment.notes, registries.requests) == ({}, (), [])
    with environment.open() as workspace:
        assert workspace.run("python --version").output == f"Python {versions(environment)['python']}\n"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("altered", "hash"), ("unhashed", "no SHA-256"), ("refused", "403"), ("off", "fetch_toolchains is off")],
)
def test_when_a_fetch_fails_the_root_s_own_stands_in_and_a_note_says_why(make_site, registries, fault, cause):
    published = registries.add_conda("python", "3.98.0", {"bin/python3": "#!/bin/sh\n"})
    if fault == "altered":
        registries.files[published.path] = registries.add_conda("other", "1", {"bin/python3": "evil"}).data
    elif fault == "unhashed":
        del registries.conda_records[published.filename]["sha256"]
    elif fault == "refused":
        registries.statuses["/conda/noarch/repodata.json"] = 403
    site = make_site(registries.settings() | {"fetch_toolchains": fault != "off"})
    environment = site.prepare({"test_a.py": "import unittest", ".python-version": "3.98"})
    (note,) = environment.notes
    assert (
        f"needs Python 3.98 (.python-version) and the sandbox has {versions(environment)['python']}" in note
    )
    assert cause in note and "gateway.conda" in note and PASSWORD not in note
    assert not list((site.settings.home / "toolchains").glob("python-*"))
    if fault == "refused":
        asked = len(registries.requests)
        assert (site.prepare().notes, len(registries.requests)) == ((note,), asked)


def test_a_host_with_no_client_reads_the_default_registry_from_a_layer(site, registries, monkeypatch):
    (go,) = stacks().named("go").tools
    upstreams = Upstreams(GoEcosystem(), GatewaySettings(), site.settings.home / "toolchains")
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("GOPROXY", raising=False)
    assert not upstreams.all
    registries.add_conda(go.package, "1.99.0", {"go/go.env": "GOPROXY=https://proxy.example,direct\n"})
    ToolchainStore(site.settings).layer(go, (1, 99, 0), "2.36", print, lambda: None)
    upstreams.forget_if_unknown()
    assert [upstream.url for upstream in upstreams.all] == ["https://proxy.example/"]


def test_a_server_that_nothing_can_supply_stops_setup(site):
    with pytest.raises(MissingToolchain, match=r"needs MySQL.* has none: .*no package `mysql-server`"):
        site.prepare({"a.txt": "a"}, services="mysql")


@pytest.mark.full
def test_a_borrowed_root_offers_no_tool_that_cannot_run(site):
    with site.prepare({"a.txt": "a"}).open() as workspace:
        for program in filter(shutil.which, ("node", "cargo", "java", "javac", "mvn")):
            result = workspace.run(f"! command -v {program} || {program} --version")
            assert result.status == 0, result.output
        assert workspace.run("ls /etc/maven/settings.xml /etc/java-*/net.properties 2>/dev/null").output == ""


@pytest.mark.full
def test_mysql_comes_as_a_layer_and_starts_empty_after_each_reset(make_site):
    command = "mysql -uroot -Ne 'create table t (n int); select version()' test"
    with make_site({}).prepare({"a.txt": "a"}, services="mysql").open() as workspace:
        for _ in range(2):
            assert workspace.run(command).output.startswith("8.")
            workspace.reset()


@pytest.mark.full
@pytest.mark.parametrize(
    ("tool", "line", "files"),
    [
        (
            "python",
            "3.12.",
            {
                ".python-version": "3.12\n",
                "money.py": "type Cents = int\n",
                "test_money.py": "import money, unittest\nclass T(unittest.TestCase):\n"
                "    def test_alias(self): assert money.Cents.__value__ is int\n"
                "    def test_libraries(self): import ssl, sqlite3, ctypes\n",
            },
        ),
        (
            "node",
            "24.",
            {
                ".nvmrc": "24\n",
                "package.json": '{"engines": {"node": ">=24"}, "scripts": {"test": "node --test"}}',
                "groups.test.js": "const test = require('node:test')\ntest('adds', () => {})\n"
                "test('groups', () => { Object.groupBy([1, 2], (n) => n % 2) })\n",
            },
        ),
    ],
)
def test_a_stated_version_comes_from_conda_forge(fixbox, tmp_path, tool, line, files):
    found = fixbox.json("check", Repo(tmp_path / "shop", files).path, env={"PYENV_ROOT": str(tmp_path)})
    assert (found["ready"], found["tests"]["passed"], found["notes"]) == (True, 2, [])
    assert found["toolchains"][tool].startswith(line)
