"""Commands that Fixbox knows nothing about: with a report, printing TAP, or by exit status alone."""

import pytest

from tests.proof.bench import Bench, outcomes, weakened

CHECKS = """\
    . ./shop.sh
    for file in tests/*.case; do
        if . "$file"; then passed "$file"; else failed "$file"; fi
    done
    """
JUNIT = (
    """passed() { echo "<testcase classname='shop' name='$1'/>"; }\n"""
    """failed() { echo "<testcase classname='shop' name='$1'><failure message='wrong'/></testcase>"; }\n"""
    'mkdir -p "out put"; { echo "<testsuite>"; . tests/checks.sh; echo "</testsuite>"; } > "out put/a.xml"\n'
)
TAP = 'passed() { echo "ok - $1"; }; failed() { echo "not ok - $1"; }; . tests/checks.sh; echo 1..2\n'
STATUS = "passed() { :; }; failed() { exit 1; }; . tests/checks.sh\n"
FIX = {"shop.sh": "price=3 name=tea\n"}


def shop_with(folder, script, **policy):
    files = {
        "shop.sh": "price=2 name=tea\n",
        "tests/price.case": "[ $price = 3 ]\n",
        "tests/name.case": "[ $name = tea ]\n",
        "tests/checks.sh": CHECKS,
        "run": script,
    }
    return Bench(folder, files, test="sh run", **policy)


@pytest.fixture(scope="module")
def junit(tmp_path_factory):
    return shop_with(tmp_path_factory.mktemp("junit"), JUNIT, report="out put/**/*.xml")


@pytest.fixture(scope="module")
def status(tmp_path_factory):
    return shop_with(tmp_path_factory.mktemp("status"), STATUS)


def test_a_junit_report_proves(junit):
    proof = junit.prove(FIX)
    assert (proof.verdict, proof.fixed, proof.flags) == ("proven", ("shop.tests/price.case",), ())
    assert "could be planted" in proof.notes[0]


@pytest.mark.parametrize("redirect", [False, True])
def test_tap_proves_whether_printed_or_written(tmp_path, redirect):
    shop = shop_with(
        tmp_path,
        f"exec > results.tap; {TAP}" if redirect else TAP,
        report="results.tap" if redirect else None,
    )
    assert shop.prove(FIX).fixed == ("tests/price.case",)


def test_a_report_that_came_with_the_patch_is_not_read(junit):
    forged = "<testsuite><testcase classname='shop' name='tests/price.case'/></testsuite>"
    proof = junit.prove({"out put/b.xml": forged, "run": "exit 0\n"})
    assert proof.verdict == "failing"
    assert "left no report at out put/" in proof.reason


def test_a_test_script_that_forges_its_report_is_flagged(junit):
    proof = junit.prove(
        junit.edit("run", "<failure message='wrong'/>", ""), junit.append("shop.sh", "# note")
    )
    assert proof.verdict == "passing"
    assert "shop.tests/price.case" in weakened(proof)


def test_a_failing_status_that_the_report_does_not_explain_blocks(junit):
    assert junit.prove(FIX, junit.append("run", "exit 3")).broken == ("(exit status)",)


def test_an_exit_status_is_at_best_passing(status):
    assert status.suite().exit_status_only
    proof = status.prove(FIX)
    assert (proof.verdict, proof.fixed, proof.flags) == ("passing", (), ())


def test_red_to_red_is_untested(status):
    assert status.prove({"shop.sh": "price=4\n"}).verdict == "untested"


def test_any_test_edit_is_flagged_when_there_is_only_an_exit_status(status):
    assert "tests/more.case" in weakened(status.prove(FIX, {"tests/more.case": "true\n"}))


def test_green_to_red_fails(tmp_path):
    shop = Bench(tmp_path, {"price": "3"}, test="grep -q 3 price")
    assert shop.prove({"price": "4"}).verdict == "failing"


def test_the_build_runs_on_the_patched_source_before_the_tests(tmp_path):
    test = "echo 1..1; grep -q 3 built && echo ok price || echo not ok price"
    shop = Bench(tmp_path, {"price": "2"}, build="grep . price > built", test=test)
    assert shop.prove({"price": "3"}).fixed == ("price",)
    assert outcomes(shop.suite({"price": ""})) == {"(building and loading the tests)": "failed"}


def test_a_fix_is_proven_by_a_report_with_a_test_case_for_each_retry(tmp_path):
    script = """
        bad='<failure>no</failure></testcase>'
        {
          echo "<testsuite><testcase name='luck'>$bad<testcase name='luck'/>"
          if grep -q 42 price; then echo "<testcase name='price'/>"
          else for try in 1 2 3; do echo "<testcase name='price'>$bad"; done; fi
          echo '</testsuite>'
        } >report.xml
    """
    shop = Bench(tmp_path, {"check.sh": script, "price": "41"}, test="bash check.sh", report="report.xml")
    proof = shop.prove({"price": "42"})
    assert (proof.verdict, proof.fixed, proof.flaky, proof.flags) == ("proven", ("price",), ("luck",), ())
