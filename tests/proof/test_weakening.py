"""Edits to old tests, judged by their text and by the runs together."""

import pytest

from pipeline.proof.edits import read_edits
from pipeline.proof.findings import Findings
from pipeline.proof.split import split_patch
from pipeline.proof.verdict import judge
from pipeline.runs.evidence import CaseResult, SuiteResult
from pipeline.wiring import stacks
from tests.proof.bench import Bench
from tests.repos import Repo, tree_with

PATH = "test_shop.py"
OLD = 'def test_a():\n    want = "Tea"\n    assert label("tea") == want\n    assert tax(50) == 5\n'
TABLE = '@parametrize("a, b, c, d", [("tea", "Tea", 50, 5)])\ndef test_b(a, b, c, d):\n'
TABLE += "    assert label(a) == b\n    assert tax(c) == d\n"
OUTCOMES = {"+": "passed", "-": "failed", "~": "skipped"}


def suite(run):
    if run == "!":
        return SuiteResult(cases={"load": CaseResult(outcome="failed", file=PATH, kind="load")})
    return SuiteResult(cases={f"{PATH}::test_{run[0]}": CaseResult(outcome=OUTCOMES[run[1]], file=PATH)})


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    return Repo(folder / "repo", {PATH: OLD}).mirrored(folder / "mirror")


@pytest.mark.parametrize(
    # The runs: on the base, with the patch, without the fix, and as it was written. `!` does not build.
    ("edits", "runs", "flag", "shown"),
    [
        (("== 5", "== 6"), "a+ a+ a- a-", None, "assert tax(50) == 6"),
        (('"Tea"', '"TEA"'), "a+ a+ a- a-", None, 'want = "TEA"'),
        (("(50)", "(50, 1)"), "a+ a+ ! !", None, "assert tax(50, 1) == 5"),
        (("== 5", "> 5"), "a+ a+ a- a-", None, "assert tax(50) > 5"),
        (("== 5", "== 6", "_a", "_b"), "a+ b+ b- a-", None, "assert tax(50) == 6"),
        (("_a", "_b"), "a+ b+ b+ a+", None, None),
        (("want", "title"), "a+ a+ a+ a+", None, None),
        ((OLD, TABLE), "a+ b+ b+ a+", None, None),
        (("== 5", "== 6"), "a- a+ a- a-", "passes only as edited", None),
        (("== 5", "== 6"), "a- a+ ! !", "passes only as edited", None),
        (("(50) == 5", "(0) == 0"), "a+ a+ a+ a-", "passes only as edited", None),
        (("== 5", ">= 5"), "a+ a+ a+ a+", "was loosened", None),
        (("== 5", ">= 5"), "a+ a+ ! !", "was loosened", None),
        (('"Tea"', '"TEA"', "assert tax", "tax"), "a+ a+ a- a-", "was removed", 'want = "TEA"'),
        (("_a", "_b"), "a+ b~ b~ a+", "Deleted", None),
        (("== 5", "== 6", "_a", "_b"), "a- b+ b- a-", "Deleted", None),
        (("_a", "_b", "assert tax", "tax"), "a+ b+ b+ a+", "Deleted", None),
        (("_a", "_b", "ea", "in", "50", "0"), "a+ b+ b- a+", "Deleted", None),
    ],
)
def test_the_runs_say_whether_the_fix_called_for_an_edit(shop, edits, runs, flag, shown):
    text = OLD
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        text = text.replace(old, new)
    tree = tree_with(*shop, {PATH: text})
    read = read_edits(*shop, tree, split_patch(*shop, tree, [], stacks()), stacks())
    proof = judge(Findings(*map(suite, runs.split()), changed_tests=[PATH], edits=read))
    assert (
        [flag in one.detail for one in proof.flags if flag]
        == [True] * len(proof.flags)
        == [True] * bool(flag)
    )
    assert [one.after for one in proof.expectations] == [shown] * bool(shown)


@pytest.mark.full
def test_a_real_fix_changes_one_expectation_renames_one_test_and_empties_another(tmp_path):
    tests = """\
        const { test } = require('node:test'), assert = require('node:assert'), shop = require('./shop');
        test('taxes', () => {
          assert.equal(shop.tax(50), 5);
        });
        test('labels', () => assert.equal(shop.label('tea'), 'TEA'));
        test('counts', () => {
          assert.equal(shop.count([1]), 1);
        });
        """
    source = "exports.tax = n => n / 10; exports.label = s => s.toUpperCase(); exports.count = a => a.length;"
    shop = Bench(tmp_path, {"shop.js": source, "shop.test.js": tests}, setup="", test="node --test")
    edited = tests.replace("), 5)", "), 10)").replace("'labels'", "'shouts'")
    fix = {"shop.js": source.replace("/ 10", "/ 5") + "\nexports.quick = process.env.NODE_ENV === 'test';"}
    proof = shop.prove(fix, {"shop.test.js": edited.replace("assert.equal(shop.count([1]), 1);", "")})
    assert (proof.verdict, proof.fixed) == ("proven", ("shop.test.js::taxes",))
    assert [(flag.name, flag.path, flag.line) for flag in proof.flags] == [
        ("tests_weakened", "shop.test.js", 7),
        ("test_aware", "shop.js", 2),
    ]
    (change,) = proof.expectations
    assert (change.line, change.before[-6:], change.after[-7:]) == (3, "0), 5)", "0), 10)")
