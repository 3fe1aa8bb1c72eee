"""Real installs with npm, pnpm and Yarn."""

import json

import pytest

from tests.stacks.installs import assert_red_then_green

pytestmark = pytest.mark.full
NODE = {
    "index.js": "module.exports = 1",
    "test/x.test.js": "require('ms'); require('node:assert').equal(require('..'), 2)",
}


@pytest.mark.parametrize(
    "manager",
    [
        "npm@10.0.0",
        "pnpm@9.15.0",
        "pnpm@10.34.10",
        "pnpm@11.29.1",
        "pnpm@12.30.1",
        "yarn@1.22.22",
        "yarn@4.5.3",
    ],
)
def test_node(online, manager):
    package = {"packageManager": manager, "dependencies": {"ms": "2.1.3"}, "scripts": {"test": "node --test"}}
    environment = online.prepare(NODE | {"package.json": json.dumps(package)})
    assert environment.recipe.projects[0].setup.startswith(manager.partition("@")[0])
    assert_red_then_green(online, environment, {"index.js": "module.exports = 2"})
