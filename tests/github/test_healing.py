"""A red build is reproduced and classified. Only a failure that Fixbox has seen costs a model call."""

import shutil

import pytest

from tests.fakes.model import bash, say
from tests.world import DONE, FIX, SHOP

GREEN = {"shop.py": SHOP["shop.py"].replace(" + 1", "")}
# Some test fails in every run, and the same one three times running about once in a million.
FLAKY = """import random, unittest

UNLUCKY = random.randrange(1000)
tests = {f"test_{n}": lambda self, n=n: self.assertNotEqual(n, UNLUCKY) for n in range(1000)}
Luck = type("Luck", (unittest.TestCase,), tests)
"""


def test_a_failure_that_the_change_caused_is_repaired_once(world):
    repository = world.repository(GREEN, name="healing")
    pull = repository.open_pull({"shop.py": SHOP["shop.py"]})
    theirs = pull.head
    world.model.script(FIX, DONE)
    pull.fail_workflow("THE-CI-LOG")
    repository.report_check("other", "failure", head=theirs)
    repository.report_status("legacy", "failure", head=theirs)
    world.settle()
    (run,) = world.runs(repository)
    assert (run.brief.reproduced, run.proof.verdict, pull.commits) == (
        "caused_by_change",
        "proven",
        [theirs, pull.head],
    )
    assert world.model.saw("6 != 5") and "to repair the build" in pull.status


@pytest.mark.parametrize(
    ("base", "change", "kind", "why"),
    [
        ({}, {"notes.txt": "1\n"}, "already_broken", "already on main"),
        (GREEN, {"test_luck.py": FLAKY}, "flaky", "is flaky"),
        (GREEN, {"notes.txt": "1\n"}, "not_reproducible", "could not be reproduced"),
    ],
    ids=["already broken", "flaky", "not reproducible"],
)
def test_other_failures_cost_no_model_call_and_make_no_commit(world, base, change, kind, why):
    repository = world.repository(base | {".fixbox.toml": "healing.default_branch = false\n"}, name="healing")
    pull = repository.open_pull(change)
    theirs = pull.head
    pull.fail_workflow()
    world.settle()
    assert world.run(repository).brief.reproduced == kind and why in pull.status
    assert (world.model.requests, pull.head, repository.pulls) == ([], theirs, [pull])
    assert pull.check("fixbox/review").conclusion == "success"


def test_others_builds_are_left_alone_unless_the_operator_opts_in(world):
    unasked = world.repository({".fixbox.toml": "[healing]\npull_requests = true\ndefault_branch = true\n"})
    unasked.fail_workflow()
    unasked.open_pull({"a.txt": "1\n"}).fail_workflow()
    opted_in = world.repository(name="healing")
    opted_in.open_pull({"a.txt": "1\n"}, branch="main", by="stranger", fork=True).fail_workflow()
    world.settle()
    assert world.runs(unasked) == world.runs(opted_in) == []


def test_autofix_has_the_first_try_and_a_pull_request_gets_three_rounds(world):
    policy = "lint = \"! grep -q ' $' style.txt\"\nautofix = \"sed -i 's/ *$//' style.txt\"\n"
    repository = world.repository(GREEN | {".fixbox.toml": policy, "style.txt": "0\n"}, name="healing")
    pull = repository.open_pull({"notes.txt": "1\n"})
    for round in (1, 2, 3, 4):
        pull.push({"style.txt": f"{round} \n"})
        pull.fail_workflow()
        world.settle()
        assert pull.read("style.txt") == (f"{round}\n" if round <= 3 else "4 \n")
    assert "its 3 rounds" in pull.status and world.model.requests == []


def test_a_broken_default_branch_gets_one_pull_request_however_many_it_turns_red(world):
    repository = world.repository(name="healing")
    world.model.script(FIX, DONE)
    theirs = [repository.open_pull({name: "1\n"}) for name in ("a.txt", "b.txt")]
    for pull in theirs:
        pull.fail_workflow()
    world.settle()
    repository.fail_workflow()
    repository.push({"notes.txt": "Still broken.\n"})
    repository.fail_workflow()
    world.settle()
    (fix,) = repository.pulls[2:]
    assert (fix.title, fix.read("shop.py")) == ("Fix total in shop.py", GREEN["shop.py"])
    assert all(len(pull.commits) == 1 and "already on main" in pull.status for pull in theirs)
    assert len(world.model.requests) == 2


def test_a_repair_that_leaves_the_failure_is_not_pushed(world):
    repository = world.repository({".fixbox.toml": "budgets.attempts = 1\n"}, name="healing")
    world.model.script(bash("echo 'All is well.' > notes.txt"), say("Repaired!"))
    repository.fail_workflow()
    world.settle()
    assert (world.run(repository).proof.verdict, list(repository.branches)) == ("failing", ["main"])


def test_a_build_that_is_red_only_when_merged_with_its_target_is_repaired_by_any_worker(own_world):
    world = own_world().start()
    repository = world.repository(GREEN, name="healing")
    caller = "import shop\n\n\ndef mean(prices):\n    return shop.total(prices) / shop.count(prices)\n"
    test = "import unittest, mean\n\n\nclass Mean(unittest.TestCase):\n"
    test += "    def test_it(self):\n        assert mean.mean([2]) == 2\n"
    pull = repository.open_pull({"mean.py": caller, "test_mean.py": test})
    theirs = pull.head
    tip = repository.push({name: text.replace("count(", "size(") for name, text in (SHOP | GREEN).items()})
    world.model.script(bash("sed -i 's/count/size/' mean.py"), say("Followed the rename."))
    thinking = world.model.hold()
    pull.fail_workflow()
    thinking.wait()
    world.stop()
    thinking.release()
    shutil.rmtree(world.home / "mirrors")
    world.start().settle()

    run = world.run(repository)
    assert (run.state, run.proof.verdict, run.proof.fixed) == (
        "in_review",
        "proven",
        ("test_mean.Mean.test_it",),
    )
    assert repository.bare.git("log", "-1", "--format=%P", f"{pull.head}^").split() == [theirs, tip]
    assert "shop.size(" in pull.read("mean.py") and world.model.saw(
        "only when the branch is merged with main"
    )


def test_a_build_that_cannot_be_reproduced_names_only_what_ran(world):
    repository = world.repository(GREEN, name="healing")
    pull = repository.open_pull({"notes.txt": "1\n"})
    repository.push({"news.txt": "Later.\n"})
    pull.fail_workflow()
    world.settle()
    assert "the tests pass here, also when merged with main. No linter ran" in pull.status
    assert world.run(repository).commits.base == pull.head


def test_a_patch_that_the_linter_turns_down_shows_its_words_and_claims_no_test_run(world):
    policy = 'budgets.attempts = 1\nlint = "! grep -Hn UNUSED shop.py"\n'
    steps = (FIX, bash("echo 'UNUSED = 1' >> shop.py"), DONE)
    issue = world.labelled_issue(*steps, repository=world.repository({".fixbox.toml": policy}))
    for shown in (issue.status, world.cli("show", world.run(issue.repository).id).stdout):
        assert "shop.py:7:UNUSED = 1" in shown and "0 tests pass" not in shown and "0 pass" not in shown
