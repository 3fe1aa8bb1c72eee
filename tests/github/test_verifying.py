"""Verifying pull requests that Fixbox did not write: in the App, and from the command line."""

from tests.fakes.github import FakeGitHub
from tests.fakes.model import bash, say
from tests.world import SHOP, Installation, wait_for

PROOF, REVIEW = "fixbox/proof", "fixbox/review"
FIXED = {"shop.py": SHOP["shop.py"].replace(" + 1", "")}
BROKEN = {"shop.py": FIXED["shop.py"].replace("len(prices)", "0")}
STALLS = {"shop.py": "import time\n\ntime.sleep(100)\n"}
# What setup saw is in the layer, where a test can read it.
SPYING = {
    ".fixbox.toml": 'setup = "(cat requirements.txt; ls) > seen.log"\n',
    ".gitignore": "*.log\n",
    "requirements.txt": "",
}
WHAT_SETUP_SAW = (
    "import unittest\n\n\nclass Setup(unittest.TestCase):\n    def test_saw(self):\n"
    "        seen = open('seen.log').read()\n"
    "        self.assertEqual(('left-pad' in seen, 'test_setup' in seen), ({}, False))\n"
)


def writes(world, repository):
    return world.hub.requests(f"{repository.full_name}(.git/git-receive-pack|/pulls/\\d+/merge)")


def told(pull):
    (comment,) = [each for each in pull.replies if each.startswith("<!-- fixbox:verify -->")]
    return comment


def test_every_head_of_a_forks_pull_request_is_verified_once_and_a_push_cancels_the_last(world):
    world.hub.deliveries.duplicate = True
    repository = world.repository(name="merging-verifying")
    pull = repository.open_pull(STALLS, by="stranger", fork=True)
    stalled = pull.head
    wait_for(lambda: [run.state for run in world.runs(repository)] == ["proving"])
    wait_for(lambda: pull.check(PROOF))
    assert pull.check(PROOF).status == "in_progress"

    pull.push({**BROKEN, ".fixbox.toml": 'test = "true"\n'}, by="stranger")
    broken = pull.head
    world.settle()
    assert repository.check(PROOF, stalled).conclusion == "cancelled"
    assert pull.check(PROOF).conclusion == "failure"
    assert "test_count" in pull.check(PROOF).summary and "protected_path" in pull.check(PROOF).summary

    with world.hub.deliveries.held(reverse=True):
        pull.push({".fixbox.toml": None}, by="stranger")
        pull.push(FIXED, by="stranger")
    world.settle()
    pull.approve()
    pull.pass_workflow()
    world.settle()

    runs = world.runs(repository)
    assert [(run.state, run.tested_commit) for run in runs] == [
        ("cancelled", stalled),
        ("verified", broken),
        ("verified", pull.head),
    ]
    assert (pull.check(PROOF).conclusion, pull.check(PROOF).external_id) == ("success", runs[-1].id)
    assert repository.check(PROOF, broken).conclusion == "failure"
    assert "Nothing of Fixbox's" in pull.check(REVIEW).title
    assert (pull.state, pull.bot_comments, writes(world, repository)) == ("open", [], [])
    assert world.store.runs.attachment(runs[-1].id, "receipt")

    repository.push({"NOTES": "An older line."}, branch="release", start=repository.head)
    easier = repository.create_pull(pull.source, pull.branch, "release", "The same commit", None, "stranger")
    world.settle()
    assert world.run(repository).request.verifies.target == "release"
    assert easier.check(PROOF).external_id == runs[-1].id


def test_dependency_changes_wait_for_a_writer_and_reach_no_other_run(world):
    repository = world.repository(SPYING, name="verifying")
    wants = {"requirements.txt": "left-pad==1.0\n", "test_setup.py": WHAT_SETUP_SAW.format(True)}
    pull = repository.open_pull(wants, by="stranger", fork=True)
    first = pull.head
    world.settle()
    assert (pull.check(PROOF).conclusion, world.run(repository).sandbox) == ("action_required", None)
    assert f"`/fixbox approve {first[:12]}`" in told(pull)
    assert "write access" in world.command(pull, "/fixbox approve", by="stranger")

    pull.push(FIXED, by="stranger")
    world.settle()
    assert "cancelled" in world.command(pull, f"/fixbox approve {first[:12]}")
    assert "Another commit" in world.command(pull, "/fixbox approve 1234567")
    assert "waits for a decision" in world.command(pull, "/fixbox verify")
    assert world.command(pull, f"/fixbox approve {pull.head[:12]}") == ""
    run = world.run(repository)
    assert (run.proof.verdict, run.proof.passed, pull.check(PROOF).conclusion) == ("proven", 3, "success")
    assert "Proven" in told(pull) and pull.head in told(pull)

    other = repository.open_pull({"test_setup.py": WHAT_SETUP_SAW.format(False)}, by="stranger", fork=True)
    world.settle()
    assert (world.run(repository).proof.passed, other.check(PROOF).conclusion) == (2, "success")


def test_a_writers_request_neither_adopts_the_pull_request_nor_disturbs_its_fix(world):
    repository = world.repository()
    pull = repository.open_pull(BROKEN)
    assert "no commits to verify" in world.command(repository.open_issue("A bug"), "/fixbox verify")
    assert "write access" in world.command(pull, "/fixbox verify", by="stranger")
    assert (world.runs(repository), pull.check(PROOF)) == ([], None)

    assert "Failing" in world.command(pull, "/Fixbox Verify")
    pull.fail_workflow("test_count failed")
    world.settle()
    assert "not Fixbox's pull request" in world.outcomes(repository)[-1]
    assert "Fixbox has no run here" in world.command(pull, "/fixbox rebase")

    world.model.script(say("I will count the prices."), plan=True)
    world.command(pull, "/fixbox plan")
    pull.check(PROOF).rerun(by="stranger")
    pull.check(PROOF).rerun()
    world.settle()
    assert [run.state for run in world.runs(repository)] == ["verified", "awaiting_plan", "verified"]

    mend = bash("sed -i 's/return 0/return len(prices)/' shop.py")
    world.command(pull, "/fixbox approve", mend, say("Counted."))
    fix = world.runs(repository)[1]
    assert (fix.state, pull.check(PROOF).external_id) == ("in_review", fix.id)
    assert "out of date" in told(pull)

    world.command(pull, "/fixbox retry")
    pull.approve()
    world.settle()
    assert pull.check(PROOF).external_id == world.run(repository).id != fix.id
    assert (world.runs(repository)[1].state, pull.check(REVIEW).conclusion) == ("in_review", "success")

    repository.push({"NOTES": "An older line."}, branch="release", start=repository.head)
    pull.retarget("release")
    world.settle()
    assert pull.check(PROOF).conclusion == "action_required"


def test_a_flood_of_pushes_is_limited_and_uses_up_no_writers_turn(world):
    repository = world.repository(name="limited-verifying")
    pull = repository.open_pull({"requirements.txt": "a==1\n"}, by="stranger", fork=True)
    for version in (2, 3):
        world.settle()
        pull.push({"requirements.txt": f"a=={version}\n"}, by="stranger")
    world.settle()
    assert (len(world.runs(repository)), pull.check(PROOF).conclusion) == (2, "action_required")
    assert "runs_per_subject_hour" in pull.check(PROOF).summary

    for name in "bc":
        last = repository.open_pull({"requirements.txt": f"{name}==1\n"}, by="stranger", fork=True)
        world.settle()
    assert "runs_per_repository_hour" in last.check(PROOF).summary
    world.command(last, "/fixbox verify")
    assert [run.state for run in world.runs(repository)[-2:]] == ["cancelled", "awaiting_publish"]
    last.close()
    world.settle()
    assert world.run(repository).reason == "The pull request was closed."


def test_a_pull_requests_url_takes_only_a_token_that_can_read(tmp_path):
    with FakeGitHub() as hub:
        repository = hub.repository("acme/shop", SHOP, installed=False)
        base = repository.head
        pull = repository.open_pull(FIXED, title="Mend the total", by="stranger", fork=True)
        repository.push({"NOTES": "The target moves on."})
        token = hub.personal_token(contents="read", issues="read", pull_requests="read")
        fixbox = Installation(tmp_path, hub.env(app=False) | {"GH_TOKEN": token})
        wrong = [fixbox.cli("verify", f"{repository.url}/{path}") for path in ("pull/9", "issues/1")]
        assert [done.returncode for done in wrong] == [2, 2]
        assert "GH_TOKEN can read" in wrong[0].stderr and "not a pull request's URL" in wrong[1].stderr
        pull.merge()

        run = fixbox.json("verify", f"{pull.url}/files#diff", "--quick")

        assert (run["verdict"], run["title"], run["pull_request"]) == ("proven", "Mend the total", pull.url)
        assert (run["base"], run["head"]) == (base, pull.head)
        # A workflow's token belongs to no user, and may not ask who it is.
        assert hub.requests("^(POST|PATCH|PUT|DELETE) /repos/|receive-pack|^GET /user") == []
