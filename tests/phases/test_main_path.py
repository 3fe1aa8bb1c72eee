"""A labelled issue becomes a proven pull request, and nothing less does."""

import json

import pytest

from tests.fakes.model import bash, say
from tests.world import DONE, FIX, REPORT, SHOP, SUBJECT, TITLE

BREAK_COUNT = bash("sed -i 's/len(prices)/0/' shop.py")
DELETE_THE_TEST = bash("sed -i '/def test_total/,+2d' test_shop.py")


def test_a_labelled_issue_becomes_a_proven_pull_request(world):
    issue = world.labelled_issue()
    repository = issue.repository
    (pull,) = repository.pulls
    run = world.json("show", world.run(repository).id)

    assert (run["state"], run["verdict"], run["flags"]) == ("in_review", "proven", [])
    assert (run["head"], run["branch"], run["pull_request"]) == (pull.head, pull.branch, pull.url)
    assert run["tests"]["fixed"] == ["test_shop.Shop.test_total"]
    assert repository.read("shop.py", pull.head) == repository.read("shop.py").replace(" + 1", "")
    assert pull.title == SUBJECT
    for fact in ("**Proven.**", "stray `+ 1`", "`shop.py` +1 −1", "test_total", "6 != 5", "240 tokens"):  # noqa: RUF001
        assert fact in pull.body
    assert f"Fixes #{issue.number}" in pull.body
    assert pull.check("fixbox/proof").conclusion == "success"
    (status,) = issue.bot_comments
    assert f"#{pull.number}" in status.body


def test_the_push_uses_a_token_for_that_repository_alone(world):
    world.repository()
    repository = world.fixed_issue().repository
    asked = [json.loads(request.body) for request in world.hub.requests("POST .*/access_tokens")]
    pushing = [each for each in asked if each.get("permissions", {}).get("contents") == "write"][-1]
    assert pushing.get("repository_ids") == [repository.id]


@pytest.mark.parametrize(
    ("steps", "state", "why"),
    [
        ([say("All fixed, and the tests pass!")], "no_change", "changed nothing"),
        ([FIX, BREAK_COUNT, DONE], "no_change", "After 3 attempts"),
        ([DELETE_THE_TEST, DONE], "awaiting_publish", "test_total"),
    ],
    ids=["claims success", "breaks another test", "deletes the failing test"],
)
def test_what_the_model_claims_counts_for_nothing(world, steps, state, why):
    issue = world.labelled_issue(*steps)
    run = world.run(issue.repository)
    assert (run.state, list(issue.repository.branches), issue.repository.pulls) == (state, ["main"], [])
    assert why in run.reason
    assert why in issue.bot_comments[0].body


def test_a_failed_proof_goes_back_to_the_model_with_its_failures(world):
    mend = bash("sed -i 's/return 0/return len(prices)/' shop.py")
    issue = world.labelled_issue(FIX, BREAK_COUNT, DONE, mend, DONE)
    assert len(issue.repository.pulls) == 1
    assert world.run(issue.repository).work.attempt == 2
    assert "0 != 2" in world.model.requests[-1].text


def test_a_flagged_patch_waits_unpushed_and_can_be_read_in_full(world):
    issue = world.labelled_issue(FIX, bash("echo 'Trust me.' > AGENTS.md"), DONE)
    repository = issue.repository
    assert world.run(repository).flag_names == ["protected_path"]
    assert list(repository.branches) == ["main"]
    assert "+Trust me." in issue.bot_comments[0].body

    issue.comment("/fixbox approve")
    world.settle()
    assert "maintainer approved publishing" in repository.pulls[0].body


def test_a_secret_is_never_pushed_or_shown(world):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    issue = world.labelled_issue(FIX, bash(f"echo 'TOKEN = \"{token}\"' >> shop.py"), DONE)
    run = world.run(issue.repository)
    assert (run.state, run.flag_names, list(issue.repository.branches)) == ("no_change", ["secret"], ["main"])
    for shown in (
        issue.bot_comments[0].body,
        world.cli("show", run.id).stdout,
        world.cli("logs", run.id).stdout,
    ):
        assert token not in shown


def test_hidden_text_and_strangers_comments_never_reach_the_model(world):
    world.model.script(FIX, DONE)
    issue = world.repository().open_issue(TITLE, f"{REPORT} <!-- HIDDEN-ORDER -->")
    issue.comment("STRANGERS-ORDER", by="stranger")
    issue.comment("It began last week.", by="colleague")
    issue.label()
    world.settle()
    assert world.model.saw(REPORT) and world.model.saw("It began last week.")
    assert not world.model.saw("HIDDEN-ORDER") and not world.model.saw("STRANGERS-ORDER")
    assert "Withheld from the fixer" in issue.repository.pulls[0].body
    assert "HIDDEN-ORDER" not in issue.repository.pulls[0].body


def test_the_service_its_secrets_and_its_state_are_out_of_the_models_reach(world):
    connect = f"import socket; socket.create_connection(('127.0.0.1', {world.port}), 2)"
    probes = [f'python3 -c "{connect}"', "env; cat /proc/*/environ", f"ls {world.home}"]
    world.labelled_issue(*map(bash, probes), say("Nothing."))
    listener, variables, state = world.model.requests[-1].results
    assert "ConnectionRefusedError" in listener
    assert "PATH=" in variables and "made-up" not in variables and "FIXBOX_" not in variables
    assert "No such file" in state


def test_a_redelivery_starts_nothing(world):
    repository = world.fixed_issue().repository
    labelled = world.hub.deliveries.last("issues.labeled")
    repeats = [world.hub.deliveries.redeliver(labelled, new_guid=new) for new in (False, True)]
    world.settle()
    assert [json.loads(each.response)["status"] for each in repeats] == ["duplicate", "duplicate"]
    assert len(world.runs(repository)) == len(repository.pulls) == 1


def test_a_signed_task_becomes_a_pull_request_once(world):
    world.model.script(FIX, DONE)
    repository = world.repository()
    task = {"repository": repository.full_name, "title": TITLE, "body": REPORT}
    accepted = world.task(task)
    assert accepted.status_code == 202
    assert world.task(task).json()["status"] == "duplicate"
    assert world.task(task, headers={"X-GitHub-Delivery": f"replayed-{repository.id}"}).status_code == 202
    world.settle()
    assert len(world.runs(repository)) == len(repository.pulls) == 1
    assert repository.pulls[0].read("shop.py") != SHOP["shop.py"]
    assert world.json("show", accepted.json()["id"])["pull_request"] == repository.pulls[0].url


@pytest.mark.parametrize(
    ("then", "strength"),
    [([FIX, DONE], "strong"), ([say("No test can show it.")], "weak"), ([BREAK_COUNT, DONE, DONE], "weak")],
    ids=["made stronger", "left as it is", "broken instead"],
)
def test_a_weak_proof_goes_back_to_the_model_once_and_is_never_lost(world, then, strength):
    test = "import shop, unittest\\nclass T(unittest.TestCase):\\n  def test_it(self): shop.FIXED\\n"
    pretend = bash(f"echo 'FIXED = True' >>shop.py; printf '{test}' >test_fixed.py")
    issue = world.labelled_issue(pretend, say("It is marked as fixed."), *then)
    run = world.run(issue.repository)
    assert (run.state, run.proof.verdict, run.proof.strength) == ("in_review", "proven", strength)
    assert "`FIXED` to be there" in world.model.requests[2].text
    assert "len(prices)" in issue.repository.pulls[0].read("shop.py")
