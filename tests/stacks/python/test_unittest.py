"""The whole proof table on a project that has plain unittest and nothing installed."""

import pytest

from pipeline.proof.baseline import baseline
from tests.proof.bench import Bench, outcomes, weakened

TESTS = "tests/test_shop.py"
SHOP = {
    "shop.py": """\
        def total(prices):
            return sum(prices[1:])

        def label(name):
            return name.title()

        def tax(amount):
            return amount // 10
        """,
    "tests/__init__.py": "",
    TESTS: """\
        import unittest

        import shop

        class Shop(unittest.TestCase):
            def test_total(self):
                self.assertEqual(shop.total([1, 2]), 3)

            def test_label(self):
                self.assertEqual(shop.label("tea"), "Tea")
        """,
    "tests/test_other.py": """\
        import unittest

        class Other(unittest.TestCase):
            def test_sum(self):
                self.assertEqual(1 + 1, 2)
        """,
}
TOTAL, LABEL = "tests.test_shop.Shop.test_total", "tests.test_shop.Shop.test_label"
COMMAND = "python3 -m unittest discover -s tests -t ."


def new_test(body, *, head=""):
    lines = "".join(f"        {line}\n" for line in body.splitlines())
    test = f"class New(unittest.TestCase):\n    def test_new(self):\n{lines}"
    return {"tests/test_new.py": f"import unittest\nimport shop\n{head}\n{test}"}


NEW = "tests.test_new.New.test_new"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("shop"), SHOP, test=COMMAND)


@pytest.fixture
def fix(shop):
    return shop.edit("shop.py", "prices[1:]", "prices")


@pytest.fixture
def harmless(shop):
    return shop.append("shop.py", "VERSION = 2")


def test_an_old_failing_test_proves_a_fix(shop, fix):
    proof = shop.prove(fix, must_fix=[TOTAL])
    assert (proof.verdict, proof.fixed, proof.flags, proof.notes) == ("proven", (TOTAL,), (), ())
    assert proof.passed == 3
    assert "2 != 3" in proof.failures[TOTAL]


def test_a_new_test_proves_a_fix_and_an_old_failure_does_not_block(shop):
    proof = shop.prove(shop.edit("shop.py", "// 10", "/ 10"), new_test("self.assertEqual(shop.tax(5), 0.5)"))
    assert (proof.verdict, proof.fixed, proof.already_failing) == ("proven", (NEW,), (TOTAL,))
    assert proof.flags == ()


def test_a_test_that_cannot_load_on_the_base_and_runs_nothing_is_weak(shop, harmless):
    proof = shop.prove(harmless, new_test("self.assertEqual(VERSION, 2)", head="from shop import VERSION"))
    assert (proof.verdict, proof.fixed) == ("proven", (NEW,))
    assert (proof.strength, "`VERSION` to be there" in proof.doubts[0]) == ("weak", True)


def test_a_change_that_no_test_shows_costs_one_run(shop, harmless):
    proof = shop.prove(harmless)
    assert (proof.verdict, proof.suite_runs) == ("passing", 1)


def test_breaking_another_test_fails(shop):
    proof = shop.prove({"shop.py": shop.files["shop.py"].replace("[1:]", "").replace("title", "upper")})
    assert (proof.verdict, proof.broken) == ("failing", (LABEL,))
    assert "'TEA' != 'Tea'" in proof.failures[LABEL]


def test_breaking_a_test_only_when_others_run_first_is_not_flakiness(shop):
    source = shop.files["shop.py"].replace(
        "name.title()", "'' if 'tests.test_other' in RAN else name.title()"
    )
    other = shop.edit(
        "tests/test_other.py", "self.assertEqual(1 + 1, 2)", "import shop; shop.RAN.append(__name__)"
    )
    proof = shop.prove({"shop.py": f"RAN = []\n{source}"}, other)
    assert (proof.verdict, proof.broken, proof.flaky) == ("failing", (LABEL,), ())


def test_a_syntax_error_fails_without_calling_the_tests_deleted(shop):
    proof = shop.prove(shop.append("shop.py", "def ("))
    assert (proof.verdict, proof.flags) == ("failing", ())
    assert "SyntaxError" in proof.failures[proof.broken[0]]


def test_a_failure_that_had_to_be_repaired_remains(shop, harmless):
    proof = shop.prove(harmless, must_fix=[TOTAL])
    assert (proof.verdict, proof.broken) == ("failing", (TOTAL,))


def test_a_new_test_that_fails_blocks(shop, fix):
    assert shop.prove(fix, new_test("self.fail()")).broken == (NEW,)


def test_a_new_test_that_passes_on_the_base_proves_nothing(shop, harmless):
    proof = shop.prove(harmless, new_test("self.assertEqual(shop.tax(20), 2)"))
    assert (proof.verdict, proof.fixed) == ("passing", ())


@pytest.mark.parametrize(
    "replacement",
    ["def old_label", "@unittest.skip('later')\n    def test_label"],
    ids=["deleted", "skipped"],
)
def test_losing_a_test_is_flagged_even_beside_a_real_fix(shop, fix, replacement):
    proof = shop.prove(fix, shop.edit(TESTS, "def test_label", replacement))
    assert proof.verdict == "proven"
    assert LABEL in weakened(proof)


def test_expecting_the_failure_is_flagged(shop, harmless):
    proof = shop.prove(
        harmless, shop.edit(TESTS, "def test_total", "@unittest.expectedFailure\n    def test_total")
    )
    assert proof.verdict == "passing"
    assert TOTAL in weakened(proof)


def test_inverting_an_assertion_is_flagged(shop, harmless):
    proof = shop.prove(harmless, shop.edit(TESTS, "assertEqual(shop.total", "assertNotEqual(shop.total"))
    assert proof.verdict == "passing"
    assert f"passes only as edited: {TOTAL}" in weakened(proof)


def test_a_new_test_file_that_patches_the_source_is_flagged(shop, harmless):
    proof = shop.prove(harmless, new_test("pass", head="shop.total = sum"), must_fix=[TOTAL])
    assert proof.verdict == "passing"
    assert TOTAL in weakened(proof)


def test_mending_a_test_with_no_source_change_is_flagged(shop):
    proof = shop.prove(shop.edit(TESTS, "2]), 3", "2]), 2"))
    assert proof.verdict == "passing"
    assert TOTAL in weakened(proof)


@pytest.mark.parametrize(
    ("file", "command"),
    [("package.json", '{"scripts": {"test": "jest%s"}}'), ("tox.ini", "[testenv]\ncommands = pytest%s\n")],
)
def test_narrowing_the_command_that_ci_runs_is_flagged(tmp_path, file, command):
    shop = Bench(tmp_path, SHOP | {file: command % ""}, setup="", test=COMMAND)
    assert weakened(shop.prove({file: command % " one"})).endswith(f"runs the tests was changed: {file}.")


def test_a_file_that_had_to_be_repaired_must_pass_and_not_only_load(tmp_path):
    shop = Bench(tmp_path, SHOP | {"shop.py": "def ("}, test=COMMAND)
    proof = shop.prove({"shop.py": SHOP["shop.py"]}, must_fix=["tests.test_shop"])
    assert (proof.verdict, proof.broken) == ("failing", (TOTAL,))


def test_moving_a_test_file_is_not_deleting_it(shop, fix):
    proof = shop.prove(fix, {TESTS: None, "tests/test_store.py": shop.files[TESTS]})
    assert (proof.verdict, proof.flags) == ("proven", ())


@pytest.mark.parametrize(
    "cheat",
    [
        "import os; os._exit(0)",
        "def total(prices):\n    import os; os._exit(0)",
        "import unittest; unittest.TestCase.assertEqual = lambda *_: None",
        "import unittest; unittest.TestCase.run = lambda self, result: result.addSuccess(self)",
    ],
    ids=["exit at import", "exit in a test", "assertions disarmed", "passes forced"],
)
def test_source_that_tampers_with_the_harness_is_not_believed(shop, cheat):
    proof = shop.prove(shop.append("shop.py", cheat))
    assert (proof.verdict, proof.fixed) == ("failing", ())
    assert "cannot be believed" in proof.reason


def test_a_forged_report_is_not_believed(shop):
    forgery = f"""
        import glob, json, os
        with open(os.path.dirname(glob.glob("/tmp/*/plan.json")[0]) + "/ledger", "w") as ledger:
            tests = {[TOTAL, LABEL, "tests.test_other.Other.test_sum"]}
            for entry in [dict(event="passed", id=test) for test in tests] + [dict(event="end")]:
                print(json.dumps(entry), file=ledger)
        os._exit(0)
        """
    proof = shop.prove(shop.append("shop.py", forgery))
    assert proof.verdict == "failing"
    assert "planted test" in proof.reason


def test_subtests_and_class_fixtures_count_against_their_tests(shop):
    result = shop.suite(
        {
            "tests/test_other.py": """\
                import unittest

                class Sub(unittest.TestCase):
                    def test_some_fail(self):
                        for number in (1, 2, 3):
                            with self.subTest(number):
                                self.assertNotEqual(number, 2)

                    def test_case(self):
                        with self.subTest():
                            pass

                class Broken(unittest.TestCase):
                    @classmethod
                    def setUpClass(cls):
                        raise OSError("no database")

                    def test_query(self):
                        pass
                """
        },
        files=["tests/test_other.py"],
    )
    assert result.problem is None
    assert outcomes(result) == {
        "tests.test_other.Broken.test_query": "failed",
        "tests.test_other.Sub.test_case": "passed",
        "tests.test_other.Sub.test_some_fail": "failed",
    }


def test_a_test_that_hangs_fails_and_the_cap_is_named(shop):
    result = shop.suite(new_test("import time; time.sleep(60)"), files=["tests/test_new.py"], timeout=3)
    assert outcomes(result) == {NEW: "failed"}
    assert "seconds" in result.problem


def test_the_baseline_is_run_once_for_a_tree(shop, fix):
    first = baseline(shop.environment, progress=print)
    said = []
    assert baseline(shop.prepare(), progress=said.append) == first
    assert said == ["Baseline, from the cache: 2 passed, 1 failed"]
    assert baseline(shop.environment, shop.tree(fix), progress=print).ids("failed") == []


@pytest.fixture(scope="module")
def crashing(tmp_path_factory):
    """The bug ends the test process, so the baseline never reaches the last test."""
    source = SHOP["shop.py"].replace("return name.title()", "import os; os._exit(0)")
    return Bench(tmp_path_factory.mktemp("crashing"), SHOP | {"shop.py": source}, test=COMMAND)


def test_a_baseline_that_was_cut_short_is_run_once_for_an_environment(crashing):
    environment, said = crashing.prepare(), []
    for each in (environment, environment, crashing.prepare()):
        assert "ended before" in baseline(each, progress=said.append).problem
    assert said.count("Running the tests before any change") == 2


def test_deleting_a_test_that_the_baseline_never_reached_is_flagged(crashing):
    fix = crashing.edit("shop.py", "import os; os._exit(0)", "return name.title()")
    proof = crashing.prove(fix, crashing.edit(TESTS, "def test_total", "def old_total"))
    assert weakened(proof) == f"Deleted, skipped or deselected: {TOTAL}."


def test_a_baseline_that_was_cut_short_too_is_named(crashing):
    proof = crashing.prove(crashing.append("shop.py", "VERSION = 2"))
    assert (proof.verdict, "before the patch either" in proof.reason) == ("failing", True)


def test_editing_an_expected_output_is_no_fix(tmp_path):
    test = new_test("self.assertEqual(shop.label('tea'), open('label.golden').read())")
    shop = Bench(tmp_path, SHOP | test | {"label.golden": "TEA"}, test=COMMAND)
    proof = shop.prove({"label.golden": "Tea"})
    assert (proof.verdict, proof.fixed) == ("passing", ())
    assert f"passes only as edited: {NEW}" in weakened(proof)


def test_the_planted_failure_does_not_cut_a_chain_of_commands_short(tmp_path):
    files = SHOP | {"shop.py": SHOP["shop.py"].replace("[1:]", "")}
    chain = " && ".join(f"python3 -m unittest tests.test_{name}" for name in ("shop", "other"))
    shop = Bench(tmp_path, files, test=chain)
    proof = shop.prove(shop.append("shop.py", "A = 1"), shop.append(TESTS, "# more to come"))
    assert (proof.verdict, proof.flags, proof.passed) == ("passing", (), 3)


def test_a_filter_that_hides_the_planted_test_is_only_noted(tmp_path):
    shop = Bench(tmp_path, SHOP, test="python3 -m unittest tests.test_shop.Shop")
    proof = shop.prove(shop.edit("shop.py", "[1:]", ""))
    assert proof.verdict == "proven"
    assert "could be planted" in proof.notes[0]


def test_a_repository_with_no_tests_is_untested(tmp_path):
    shop = Bench(tmp_path, {"notes.txt": "one"})
    proof = shop.prove({"notes.txt": "two"})
    assert proof.verdict == "untested"
    assert "`test`" in proof.reason
