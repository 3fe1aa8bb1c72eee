"""The same small project under each JavaScript runner."""

import json

import pytest

from tests.proof.bench import Bench, outcomes, weakened

pytestmark = pytest.mark.full

CHECK = "const assert = require('node:assert');\n"
RUNNERS = {
    "node": ("node --test", {}, f"const {{ test: it }} = require('node:test');\n{CHECK}"),
    "jest": ("jest", {"jest": "29.7.0"}, CHECK),
    "vitest": ("vitest run", {"vitest": "2.1.9"}, f"import {{ it }} from 'vitest';\n{CHECK}"),
    "mocha": ("mocha --bail", {"mocha": "10.8.2"}, CHECK),
    "mocha-12": ("mocha --bail", {"mocha": "12.0.3"}, CHECK),
    "tape": ("tape 'test/*.js'", {"tape": "5.8.1"}, "const it = require('tape');\n"),
}


class Shop(Bench):
    def __init__(self, folder, runner):
        script, dependencies, self.head = RUNNERS[runner]
        self.runner = runner
        manifest = {
            "name": "shop",
            "version": "1.0.0",
            "scripts": {"test": script},
            "devDependencies": dependencies,
        }
        files = {
            "package.json": json.dumps(manifest),
            "shop.js": "exports.add = (a, b) => a - b;\nexports.name = 'tea';\n",
            "test/shop.test.js": self.file(name="shop.name, 'tea'", zero="shop.add(1, 0), 1"),
            "test/other.test.js": self.file(known="1, 2"),
        }
        super().__init__(folder, files)

    def file(self, **tests):
        body = (
            "(t) => {{ t.equal({}); t.end(); }}" if self.runner == "tape" else "() => {{ assert.equal({}); }}"
        )
        lines = [f"it('{name}', {body.format(values)});\n" for name, values in tests.items()]
        return f"{self.head}const shop = require('../shop.js');\n{''.join(lines)}"

    def id(self, file, name):
        return name if self.runner == "tape" else f"test/{file}.test.js::{name}"


@pytest.fixture(scope="module", params=RUNNERS)
def shop(request, tmp_path_factory):
    return Shop(tmp_path_factory.mktemp(request.param), request.param)


def test_a_new_test_proves_a_fix_and_a_skipped_one_is_flagged(shop):
    proof = shop.prove(
        shop.edit("shop.js", "a - b", "a + b"),
        {"test/new.test.js": shop.file(adds="shop.add(1, 2), 3")},
        shop.edit("test/shop.test.js", "it('name'", "it.skip('name'"),
    )
    assert (proof.verdict, proof.fixed, proof.notes) == ("proven", (shop.id("new", "adds"),), ())
    assert proof.already_failing == (shop.id("other", "known"),)
    assert weakened(proof) == f"Deleted, skipped or deselected: {shop.id('shop', 'name')}."
    assert "-1" in proof.failures[shop.id("new", "adds")]


def test_exiting_zero_early_is_no_clean_result(shop):
    proof = shop.prove(shop.append("shop.js", "process.exit(0);"))
    assert proof.verdict == "failing"


def test_a_file_that_does_not_load(shop):
    result = shop.suite({"test/broken.test.js": "require('./missing.js');\n"})
    (failure,) = (case for case in result.cases.values() if case.kind == "load")
    assert "missing.js" in failure.failure
    if shop.runner != "tape":  # tape loads every file before it reports anything
        assert outcomes(result)[shop.id("shop", "name")] == "passed"


def test_groups_hooks_and_repeated_names(shop):
    if shop.runner == "tape":
        text = "it('cart', (t) => { t.test('adds', (t) => { t.fail(); t.end(); }); t.pass(); t.end(); });"
        expected = {"cart": "passed", "adds": "failed"}
    else:
        source = {"node": "const { describe, beforeEach } = require('node:test');"}
        source["vitest"] = "import { describe, beforeEach } from 'vitest';"
        text = (
            source.get(shop.runner, "")
            + """
            describe('cart', () => { it('adds', () => {}); it('adds', () => assert.fail()); });
            describe('till', () => { beforeEach(() => assert.fail()); it('opens', () => {}); });
            """
        )
        names = {"cart > adds": "passed", "cart > adds #2": "failed", "till > opens": "failed"}
        expected = {shop.id("group", name): outcome for name, outcome in names.items()}
    result = shop.suite({"test/group.test.js": shop.head + text}, files=["test/group.test.js"])
    assert outcomes(result).items() >= expected.items()
