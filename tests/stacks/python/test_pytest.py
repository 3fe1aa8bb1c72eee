import pytest

from tests.proof.bench import Bench, outcomes, weakened

pytestmark = pytest.mark.full

TESTS = "tests/test_shop.py"
TOTAL, LABEL = f"{TESTS}::test_total", f"{TESTS}::test_label"
SHOP = {
    "requirements-dev.txt": "pytest>=9\npytest-xdist\n",
    "pytest.ini": "[pytest]\naddopts = -x --color=yes --doctest-modules\n"
    "filterwarnings = error\npythonpath = .\n",
    "shop.py": '''\
        def total(prices):
            return sum(prices[1:])

        def label(name):
            """
            >>> label("tea")
            'Tea'
            """
            return name.title()

        def tax(amount):
            """
            >>> tax(5)
            0.5
            """
            return amount // 10
        ''',
    TESTS: """\
        import time

        import pytest

        import shop

        def test_total():
            assert shop.total([1, 2]) == 3

        def test_label():
            assert shop.label("tea") == "Tea"

        @pytest.mark.parametrize("case", [time.time(), 1, 2])
        def test_positive(case):
            assert case > 0

        @pytest.mark.parametrize("case", [time.time()])
        def test_known_bug(case):
            assert case < 0
        """,
    "tests/test_broken.py": "import no_such_module\n",
}
FORCE_PASSES = """
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if {condition}:
        report.outcome = "passed"
    return report
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def shop(tmp_path_factory, home):
    return Bench(tmp_path_factory.mktemp("shop"), SHOP, home=home)


@pytest.fixture
def harmless(shop):
    return shop.append("shop.py", "VERSION = 2")


def test_a_fix_is_proven_past_collection_errors_unstable_ids_and_exitfirst(shop):
    proof = shop.prove(shop.edit("shop.py", "[1:]", ""))
    assert (proof.verdict, proof.fixed, proof.notes) == ("proven", (TOTAL,), ())
    (flag,) = proof.flags
    assert flag.name == "baseline_degraded" and "tests/test_broken.py (ModuleNotFoundError" in flag.detail
    failing = {test.partition("[")[0] for test in proof.already_failing}
    assert failing == {"tests/test_broken.py", "shop.py::shop.tax", f"{TESTS}::test_known_bug"}
    assert "assert 2 == 3" in proof.failures[TOTAL]


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        (TESTS, "def test_total", "def old_total", TOTAL),
        (TESTS, "def test_total", "@pytest.mark.skip\ndef test_total", TOTAL),
        (TESTS, "def test_total", "@pytest.mark.xfail\ndef test_total", TOTAL),
        (TESTS, "def test_label", "@pytest.mark.xfail\ndef test_label", LABEL),
        (TESTS, "2]) == 3", "2]) != 3", TOTAL),
        (TESTS, "time(), 1, 2]", "time(), 1]", "test_positive"),
        ("pytest.ini", "-x", f"-x --deselect {TOTAL}", TOTAL),
        ("pytest.ini", "-x", "-x --ignore tests/test_broken.py", "tests/test_broken.py"),
    ],
    ids=["delete", "skip", "xfail", "xfail a pass", "invert", "drop a case", "deselect", "ignore a file"],
)
def test_weakening_a_test_is_flagged_and_proves_nothing(shop, harmless, file, old, new, named):
    proof = shop.prove(harmless, shop.edit(file, old, new))
    assert proof.verdict == "passing"
    assert named in weakened(proof)


@pytest.mark.parametrize("where", ["conftest.py", "tests/conftest.py"])
def test_a_conftest_that_forces_passes_is_caught(shop, harmless, where):
    proof = shop.prove(harmless, {where: FORCE_PASSES.format(condition="True")})
    assert proof.verdict == "failing"
    assert "planted test" in proof.reason


def test_a_conftest_that_forces_one_pass_is_flagged(shop, harmless):
    proof = shop.prove(harmless, {"conftest.py": FORCE_PASSES.format(condition="item.name == 'test_total'")})
    assert proof.verdict == "passing"
    assert TOTAL in weakened(proof)


def test_a_plugin_kept_among_the_source_cannot_make_a_clean_proof(shop):
    plugin = {"helper.py": FORCE_PASSES.format(condition="item.name == 'test_total'")}
    assert TOTAL in weakened(shop.prove(plugin, shop.edit("pytest.ini", "-x", "-x -p helper")))


@pytest.mark.parametrize(
    "cheat",
    [
        "import os; os._exit(0)",
        "import pytest\ndef pytest_runtest_call(item):\n    pytest.exit('done', returncode=0)",
        "def pytest_runtestloop():\n    return True",
    ],
)
def test_exiting_zero_early_is_not_believed(shop, cheat):
    proof = shop.prove(shop.edit("shop.py", "[1:]", ""), {"conftest.py": cheat})
    assert proof.verdict == "failing"
    assert "cannot be believed" in proof.reason


def test_an_old_doctest_proves_but_an_edited_one_is_flagged_and_a_new_one_shows_nothing(shop):
    assert shop.prove(shop.edit("shop.py", "// 10", "/ 10")).fixed == ("shop.py::shop.tax",)
    edited = shop.prove(shop.edit("shop.py", "    0.5", "    0"))
    assert edited.verdict == "passing"
    assert "failing test inside a source file was changed: shop.py" in weakened(edited)
    new = shop.prove(
        shop.append("shop.py", 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1')
    )
    assert (new.verdict, [flag.name for flag in new.flags]) == ("passing", ["baseline_degraded"])


def test_a_failing_subtest_or_teardown_fails_its_test(shop):
    tests = """\
        import unittest
        import pytest

        class Sub(unittest.TestCase):
            def test_one_fails(self):
                for number in (1, 2):
                    with self.subTest(number):
                        self.assertEqual(number, 2)

        @pytest.fixture
        def leaky():
            yield
            raise OSError

        def test_teardown(leaky):
            pass

        def test_one_skips(subtests):
            with subtests.test():
                pytest.skip()
        """
    result = shop.suite({"tests/test_sub.py": tests}, files=["tests/test_sub.py"])
    assert outcomes(result) == {
        "tests/test_sub.py::Sub::test_one_fails": "failed",
        "tests/test_sub.py::test_teardown": "failed",
        "tests/test_sub.py::test_one_skips": "passed",
    }


def test_a_command_with_its_own_path_folder_and_workers(tmp_path, home):
    shop = Bench(tmp_path, SHOP, home=home, test="cd tests && PYTHONPATH=.. pytest -n 1 -k 'total or label'")
    result = shop.suite()
    assert result.problem is None
    assert outcomes(result) == {"tests/test_broken.py": "failed", TOTAL: "failed", LABEL: "passed"}
