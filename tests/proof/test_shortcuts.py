"""What makes a proof quick leaves its result as it was."""

import pytest

from pipeline.proof import prove, trials
from pipeline.proof.baseline import baseline, compiled_by_baseline
from tests.proof.bench import Bench, quiet

PRICE = "test_shop.Shop.test_price"
NEIGHBOURS = "".join(f"    def test_other_{number}(self): SEEN.append(1)\n" for number in range(20))
FILES = {
    "shop.py": "def price(): return 1\n",
    "rates.py": "RATE = 5\n",
    "test_shop.py": "import sys, time, unittest\nimport rates, shop\nSEEN = []\n"
    f"class Shop(unittest.TestCase):\n{NEIGHBOURS}",
}
FIX = {"shop.py": "def price(): return 2\n"}  # as long as the old text, which stale bytecode would pass for


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("shop"), FILES, test="python3 -m unittest")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline.proof.baseline.WORTH_KEEPING", 0)
        baseline(bench.environment, progress=quiet)
    return bench


@pytest.fixture
def runs(monkeypatch):
    """Each run's sandbox, and what became of its tests."""
    seen, run_suite = [], trials.run_suite

    def watched(workspace, **options):
        result = run_suite(workspace, **options)
        seen.append((workspace.sandbox, {test: case.outcome for test, case in result.cases.items()}))
        return result

    monkeypatch.setattr(trials, "run_suite", watched)
    return seen


def checking(body):
    return {"test_shop.py": f"{FILES['test_shop.py']}    def test_price(self): {body}\n"}


@pytest.mark.parametrize(("threshold", "sandboxes"), [(float("inf"), 1), (0, 2)])
def test_a_proving_test_is_rerun_alone_and_as_often(shop, runs, monkeypatch, threshold, sandboxes):
    monkeypatch.setattr(prove, "_WORTH_A_SECOND_SANDBOX", threshold)
    monkeypatch.setattr(prove.os, "sched_getaffinity", lambda _: {0, 1})
    proof = shop.prove(FIX, checking("self.assertEqual(shop.price(), 2)"))
    assert (proof.verdict, proof.strength, proof.fixed) == ("proven", "strong", (PRICE,))
    alone = sorted(outcomes[PRICE] for _, outcomes in runs if list(outcomes) == [PRICE])
    assert alone == ["failed"] * 4 + ["passed"] * 2, "one is with the function crashing"
    assert len({id(sandbox) for sandbox, _ in runs}) == sandboxes


def test_a_test_that_needs_its_neighbours_still_proves(shop):
    proof = shop.prove(FIX, checking("self.assertEqual((shop.price(), len(SEEN)), (2, 20))"))
    assert (proof.verdict, proof.fixed, proof.flaky) == ("proven", (PRICE,), ())


def test_a_test_that_passes_alone_without_the_fix_proves_nothing(shop):
    proof = shop.prove(FIX, checking("self.assertTrue(shop.price() == 2 or not SEEN)"))
    assert (proof.verdict, proof.fixed) == ("passing", ())


def test_only_unchanged_files_have_the_baselines_bytecode(shop):
    assert compiled_by_baseline(shop.environment)
    there = "[__import__('os').path.exists(module.__cached__) for module in (rates, shop)]"
    proof = shop.prove(FIX, checking(f"self.assertEqual({there}, [True, False])"))
    assert (proof.broken, proof.fixed) == ((), (PRICE,))
