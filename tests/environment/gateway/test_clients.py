"""Real package clients, through the gateway, against registries that demand credentials."""

import json
import shutil
import sys

import pytest

from pipeline.stacks.python.ecosystem import PythonEcosystem
from tests.fakes.registries import PASSWORD, TOKEN

full = pytest.mark.full
PIP = (sys.executable, "-m", "pip", "install", "--no-compile", "--target", "site")
PACKAGE = {"name": "app", "version": "1.0.0", "dependencies": {"@acme/top": "1.0.0"}}
PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["top"]\n'
CARGO = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n'
RUST_MAIN = {"src/main.rs": 'fn main() { println!("got {}", adder::VALUE) }'}
GO = {
    "go.mod": "module app\n\ngo 1.19\n\nrequire example.test/Acme/dep v1.0.0\n",
    "main.go": 'package main\n\nimport "example.test/Acme/dep"\nfunc main() { print("got ", dep.Value) }\n',
}


@pytest.fixture(scope="session")
def uv(real_upstreams):
    real_upstreams.run(*PIP, "uv")
    return str(real_upstreams.project / "site/bin/uv")


@pytest.fixture(scope="session")
def poetry(real_upstreams, uv):
    real_upstreams.run(uv, "venv", "--python", sys.executable, "poetry")
    real_upstreams.run(uv, "pip", "install", "--python", "poetry", "poetry")
    return str(real_upstreams.project / "poetry/bin/poetry")


@pytest.fixture(scope="session")
def node_tools(real_upstreams):
    real_upstreams.run("npm", "install", "--prefix", ".", "--ignore-scripts", "pnpm@9", "yarn@1")
    return {name: str(real_upstreams.project / "node_modules/.bin" / name) for name in ("pnpm", "yarn")}


def python_packages(registries):
    registries.add_wheel("top", requires=["deep-down"])
    return registries.add_wheel("deep-down")


def node_packages(registries):
    registries.add_npm(
        "@acme/top", files={"index.js": 'module.exports = require("deep")'}, dependencies={"deep": "1"}
    )
    return registries.add_npm("deep")


@pytest.mark.parametrize("json_index", [True, False])
def test_pip_installs_from_a_private_mirror_and_never_holds_its_password(registries, start, json_index):
    registries.json_index = json_index
    python_packages(registries)
    setup = start()
    output = setup.run(*PIP, "-vv", "Top")
    assert (setup.project / "site/deep_down.py").read_text() == "VALUE = 42\n"
    guest_side = output + repr([setup.session.client_env(1), setup.session.client_files(1)])
    assert not [secret for secret in (PASSWORD, TOKEN, f":{registries.port}") if secret in guest_side]
    assert setup.session.problems == setup.session.failures == []


def test_pip_is_stopped_by_an_altered_file(registries, start):
    wheel = python_packages(registries)
    registries.files[wheel.path] += b"\0"
    setup = start()
    setup.run(*PIP, "top", ok=False)
    assert "deep-down" in setup.problem and wheel.sha256[:16] in setup.problem


def test_a_requirements_file_may_name_an_allowed_index(elsewhere, start):
    elsewhere.add_wheel("extra")
    requirements = {"requirements.txt": f"-i {elsewhere.url}/pypi/simple\r\nextra\r\n".encode("utf-16")}
    refused = start()
    refused.checkout(requirements)
    refused.run(*PIP, "-r", "requirements.txt", ok=False)
    assert "extra" in refused.problem and elsewhere.url in refused.problem and not elsewhere.requests

    allowed = start(allowed_hosts=[elsewhere.url])
    allowed.checkout(requirements)
    allowed.run(*PIP, "-r", "requirements.txt")
    assert (allowed.project / "site/extra.py").exists()


@full
@pytest.mark.parametrize("locked_against", ["the mirror", "the public registry"])
def test_uv_installs_a_lock_file_with_absolute_urls(registries, start, uv, locked_against):
    wheel = python_packages(registries)
    author = start()
    author.checkout({"pyproject.toml": PROJECT})
    author.run(uv, "lock", UV_PYTHON=sys.executable)
    index, files = (
        (f"{registries.url}/pypi/simple", registries.url)
        if "mirror" in locked_against
        else PythonEcosystem().default_urls()
    )
    lock = (author.project / "uv.lock").read_text()
    lock = lock.replace(f"http://127.0.0.1:{author.port}/pypi/default/simple", index)
    lock = lock.replace(f"http://127.0.0.1:{author.port}/pypi/default/files", f"{files}/packages/ab")

    setup = start()
    setup.checkout({"pyproject.toml": PROJECT, "uv.lock": lock})
    assert files not in (setup.project / "uv.lock").read_text()
    setup.run(uv, "sync", "--locked", UV_PYTHON=sys.executable)
    assert setup.run(".venv/bin/python", "-c", "import deep_down; print(deep_down.VALUE)") == "42\n"

    altered = start()
    altered.checkout({"pyproject.toml": PROJECT, "uv.lock": lock.replace(wheel.sha256, "0" * 64)})
    altered.run(uv, "sync", "--frozen", ok=False, UV_PYTHON=sys.executable)
    assert "deep-down" in altered.problem and "uv.lock" in altered.problem


@full
@pytest.mark.parametrize(
    "project",
    [
        PROJECT + "[tool.poetry]\npackage-mode = false\n",
        '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.11"\n'
        'top = { version = "*", source = "PyPI" }\n'
        '[[tool.poetry.source]]\nname = "PyPI"\npriority = "primary"\n',
    ],
    ids=["project table", "poetry table"],
)
def test_poetry_installs_a_lock_file_made_against_the_public_registry(registries, start, poetry, project):
    lock = ""
    for name, wheel in {
        "deep-down": python_packages(registries),
        "top": registries.add_wheel("top", "2"),
    }.items():
        lock += (
            f'[[package]]\nname = "{name}"\nversion = "{wheel.filename.split("-")[1]}"\ndescription = ""\n'
        )
        lock += 'optional = false\npython-versions = "*"\ngroups = ["main"]\n'
        lock += f'files = [{{file = "{wheel.filename}", hash = "sha256:{wheel.sha256}"}}]\n\n'
    lock += '[metadata]\nlock-version = "2.1"\npython-versions = ">=3.11"\ncontent-hash = "00"\n'
    setup = start()
    setup.checkout({"pyproject.toml": project, "poetry.lock": lock})
    setup.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    setup.run(poetry, "install", VIRTUAL_ENV=str(setup.project / "venv"), POETRY_KEYRING_ENABLED="false")
    assert setup.run("venv/bin/python", "-c", "import deep_down, top; print(top.VALUE)") == "42\n"


@full
@pytest.mark.parametrize(
    ("client", "lock_name", "frozen"),
    [
        ("npm", "package-lock.json", ["ci"]),
        ("yarn", "yarn.lock", ["install", "--frozen-lockfile"]),
        ("pnpm", "pnpm-lock.yaml", ["install", "--frozen-lockfile"]),
    ],
)
def test_node_clients_install_a_lock_file_with_absolute_urls(
    registries, start, node_tools, client, lock_name, frozen
):
    tarball, program = node_packages(registries), node_tools.get(client, client)
    author = start()
    author.checkout({"package.json": json.dumps(PACKAGE)})
    author.run(program, "install", npm_config_lockfile_include_tarball_url="true")
    lock = (author.project / lock_name).read_text()
    lock = lock.replace(f"http://127.0.0.1:{author.port}/npm/default", f"{registries.url}/npm")
    assert tarball.url in lock
    npmrc = f"@acme:registry={registries.url}/npm/\n{registries.url[5:]}/npm/:_authToken=${{NPM_TOKEN}}\n"
    files = {"package.json": json.dumps(PACKAGE), ".npmrc": npmrc}

    setup = start()
    setup.checkout(files | {lock_name: lock})
    setup.run(program, *frozen)
    assert setup.run("node", "-p", 'require("@acme/top")', NO_COLOR="1") == "42\n"
    assert registries.downloads(tarball) == 1

    altered = start()
    altered.checkout(files | {lock_name: lock.replace(tarball.integrity, "sha512-" + "A" * 86 + "==")})
    altered.run(program, *frozen, ok=False)
    assert "deep@1.0.0" in altered.problem and lock_name in altered.problem


@full
def test_later_yarn_installs_through_the_gateway(registries, start, real_upstreams):
    real_upstreams.run("npm", "install", "--prefix", "berry", "--ignore-scripts", "@yarnpkg/cli-dist@4")
    node_packages(registries)
    setup = start()
    scopes = f'nodeLinker: node-modules\nnpmScopes:\n  acme:\n    npmRegistryServer: "{registries.url}/npm"\n'
    setup.checkout({"package.json": json.dumps(PACKAGE), ".yarnrc.yml": scopes, "yarn.lock": ""})
    yarn = str(real_upstreams.project / "berry/node_modules/.bin/yarn")
    setup.run(yarn, "install", "--no-immutable", YARN_ENABLE_TELEMETRY="0")
    assert setup.run("node", "-p", 'require("@acme/top")', NO_COLOR="1") == "42\n"


@full
def test_cargo_fetches_through_the_gateway_then_builds_offline(registries, start, tmp_path):
    crate = registries.add_crate("adder")
    setup = start()
    setup.checkout({"Cargo.toml": CARGO + 'adder = "1"\n'} | RUST_MAIN)
    setup.run("cargo", "fetch")
    assert "got 42" in setup.run("cargo", "run", "--locked", "--offline")
    lock = (setup.project / "Cargo.lock").read_text()
    assert crate.lock in lock and "127.0.0.1" not in lock

    registries.files[crate.path] += b"\0"
    shutil.rmtree(tmp_path / "state/gateway/cache")
    altered = start()
    altered.checkout({"Cargo.toml": CARGO + 'adder = "1"\n', "Cargo.lock": lock} | RUST_MAIN)
    altered.run("cargo", "fetch", "--locked", ok=False)
    assert "adder 1.0.0" in altered.problem and "Cargo.lock" in altered.problem


@full
@pytest.mark.parametrize(
    ("config", "dependency"),
    [
        ('[registries.corp]\nindex = "{url}"\n', '{ version = "1", registry = "corp" }'),
        ('[source.crates-io]\nreplace-with = "corp"\n[source.corp]\nregistry = "{url}"\n', '"1"'),
    ],
    ids=["another registry", "a mirror"],
)
def test_cargo_reaches_the_registry_that_the_repository_configures(registries, start, config, dependency):
    registries.add_crate("adder")
    config = config.format(url=f"sparse+{registries.url}/crates/index/")
    setup = start()
    setup.checkout({"Cargo.toml": f"{CARGO}adder = {dependency}\n", ".cargo/config.toml": config} | RUST_MAIN)
    setup.run("cargo", "fetch")
    assert "got 42" in setup.run("cargo", "run", "--locked", "--offline")
    assert (setup.project / ".cargo/config.toml").read_text() == config


@full
def test_go_downloads_what_go_sum_pins(registries, start):
    module = registries.add_go_module("example.test/Acme/dep")
    setup = start()
    setup.checkout(GO | {"go.sum": module.lock})
    setup.run("go", "mod", "download", GOFLAGS="-modcacherw")
    assert "got 42" in setup.run("go", "run", ".", GOPROXY="off")
    assert setup.session.problems == []

    other = registries.add_go_module("example.test/Acme/dep", files={"value.go": "package dep\n"})
    registries.files[module.path] = module.data
    altered = start()
    altered.checkout(GO | {"go.sum": other.lock})
    altered.run("go", "mod", "download", ok=False, GOFLAGS="-modcacherw")
    assert "example.test/Acme/dep v1.0.0" in altered.problem and "go.sum" in altered.problem
