"""Proofs on a baseline that the environment or a hanging test has damaged."""

import pytest

from pipeline.proof.baseline import baseline
from tests.proof.bench import Bench, outcomes

SHOP = {
    "shop.py": "def total(): return 41\ndef wait():\n    while True: pass\n",
    "test_shop.py": """
        import unittest, shop
        class T(unittest.TestCase):
            def test_hangs(self): shop.wait()
            def test_total(self): self.assertEqual(shop.total(), 42)
    """,
}
RUNNERS = [
    pytest.param("python -m unittest", "test_shop.T.test_"),
    pytest.param("python -m pytest", "test_shop.py::T::test_", marks=pytest.mark.full),
]


@pytest.mark.parametrize(("command", "prefix"), RUNNERS)
def test_a_hanging_test_is_named_and_waited_for_once(tmp_path, command, prefix):
    shop = Bench(tmp_path, SHOP, test=command)
    shop.policy = shop.policy.model_copy(
        update={"caps": shop.policy.caps.model_copy(update={"test_seconds": 15})}
    )
    shop.environment, said = shop.prepare(), []
    hangs, total = f"{prefix}hangs", f"{prefix}total"

    first = baseline(shop.environment, progress=said.append)
    assert (first.problem, first.hanging, outcomes(first)) == (
        None,
        (hangs,),
        {hangs: "failed", total: "failed"},
    )
    assert baseline(shop.prepare(), progress=said.append) == first
    assert sum(f"It hung in {hangs}" in line for line in said) == 1

    proof = shop.prove(shop.edit("shop.py", "41", "42"))
    (flag,) = proof.flags
    assert (proof.verdict, proof.fixed, flag.name) == ("proven", (total,), "baseline_degraded")
    assert hangs in flag.detail and "hangs, and was stopped" in flag.detail

    proof = shop.prove(shop.edit("shop.py", "while True: pass", "pass"))
    assert (proof.verdict, proof.fixed, proof.flags) == ("proven", (hangs,), ())


def test_a_suite_that_is_only_slow_blames_no_test(tmp_path):
    tests = "".join(f"    def test_{number}(self): time.sleep(0.2)\n" for number in range(200))
    shop = Bench(tmp_path, {"test_slow.py": f"import time, unittest\nclass T(unittest.TestCase):\n{tests}"})
    result = shop.suite(timeout=7)
    assert result.hanging == () and "time cap" in result.problem
