"""Runners that name no files, and suites that hang."""

import json

import pytest

from tests.proof.bench import Bench, outcomes

CHECK = "const assert = require('node:assert');\n"
BODY = """
it('adds', (t) => { assert.equal(require('../shop.js')(1, 2), 3); END });
it('opens', (t) => { END });
"""
RUNNERS = {
    "uvu": ("uvu test --bail", "0.5.6", f"const {{ test: it }} = require('uvu');\n{BODY}it.run();", ""),
    "jasmine": ("jasmine test/*.js", "5.5.0", BODY.replace("(t)", "()"), ""),
    "ava": ("ava", "6.2.0", f"const it = require('ava');\n{BODY}", "t.pass();"),
    "tap": (
        "tap -R spec --no-coverage test",
        "16.3.10",
        f"const {{ test: it }} = require('tap');\n{BODY}",
        "t.end();",
    ),
}
SPINS = "it('spins', () => { for (;;); });"
WAITS = """describe('till', () => {
  it('opens', () => {});
  it('waits', () => new Promise(() => setInterval(Date, 99)));
});"""
NODE_TEST = "const { describe, it } = require('node:test');\n"


def manifest(script, **dependencies):
    return {"package.json": json.dumps({"scripts": {"test": script}, "devDependencies": dependencies})}


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
def test_each_test_has_a_result_and_a_fix_is_proven(tmp_path, runner):
    script, version, text, end = RUNNERS[runner]
    files = {"shop.js": "module.exports = (a, b) => a - b;", "test/shop.js": CHECK + text.replace("END", end)}
    shop = Bench(tmp_path, files | manifest(script, **{runner: version}))
    results = {test.rpartition(" > ")[2]: outcome for test, outcome in outcomes(shop.suite()).items()}
    assert (results["adds"], results["opens"]) == ("failed", "passed")
    assert shop.prove(shop.edit("shop.js", "a - b", "a + b")).verdict == "proven"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "text", "named"),
    [
        (manifest("node --test"), NODE_TEST + WAITS, "test/z.test.js::till > waits"),
        (manifest("node --test"), NODE_TEST + SPINS, "test/z.test.js"),
        (manifest("jest", jest="29.7.0"), SPINS, "test/z.test.js"),
        (manifest("vitest --globals", vitest="3.2.4"), SPINS, "test/z.test.js"),
    ],
    ids=["node-waits", "node-spins", "jest", "vitest"],
)
def test_what_hangs_is_named(tmp_path, package, text, named):
    result = Bench(tmp_path, package | {"test/z.test.js": text}).suite(timeout=30)
    assert result.hanging == (named,) and f"It hung in {named}" in result.problem.replace("`", "")
