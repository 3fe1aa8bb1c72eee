"""Layers from conda-forge, on the backends that no other test gives a real one."""

import pytest

from pipeline.environment.environments import Environments
from pipeline.sandbox.sandboxes import Sandboxes
from pipeline.wiring import stacks
from tests.sandbox.backends import path_for, settings_for

pytestmark = pytest.mark.slow

VERSIONS = {"python": "3.12", "node": "24", "java": "21", "go": "1.21"}
FILES = {
    "a.py": "import sqlite3, ssl, sys; print(*sys.version_info[:2])",
    "a.js": "console.log(parseInt(process.versions.node))",
    "A.java": "class A { public static void main(String[] a) {"
    "System.out.println(Runtime.version().feature()); } }",
    "a.go": 'package main\nimport "runtime"\nfunc main() { println(runtime.Version()[:6]) }',
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, so that each layer is fetched once."""
    return tmp_path_factory.mktemp("home")


@pytest.mark.parametrize("backend", ["gvisor", "podman"])
def test_real_layers_compile_and_run(site, home, backend, monkeypatch):
    monkeypatch.setenv("PATH", path_for(backend))
    settings = settings_for(backend, home)
    site.environments = Environments(settings, Sandboxes(settings), stacks())
    test = "python3 a.py && node a.js && java A.java && CGO_ENABLED=0 go run a.go"
    environment = site.prepare(FILES, setup="", test=test, toolchains=VERSIONS)
    assert {name.partition("-")[0] for name in environment.toolchains.layers} >= {"node", "java", "go"}
    with environment.open() as workspace:
        assert workspace.run(test).output.split("\n") == ["3 12", "24", "21", "go1.21", ""]
