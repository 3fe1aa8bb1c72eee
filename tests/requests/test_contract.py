"""A command means the same through GitHub, Jira, the pages and the command line."""

from contextlib import ExitStack

import pytest

from tests.fakes.jira.connected import connected
from tests.fakes.model import bash, say
from tests.requests.front_ends import CommandLine, GitHubComments, JiraComments, Pages, signed_in
from tests.world import DONE, FIX, wait_for

GATE = "fixbox/review"
HELD = (FIX, bash("echo 'Trust me.' > AGENTS.md"), DONE)
NOTE = (bash("echo Note. > notes.txt"), say("Added a note."))
NOTHING = say("No idea.")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with connected(tmp_path_factory.mktemp("contract"), "cloud", approver_groups=[]) as world:
        yield world.start()


@pytest.fixture
def world(service):
    logged = len(service.log)
    yield service
    service.model.release_all()
    service.settle()
    assert not service.model.reset() and "Traceback" not in service.log[logged:]


class Browser(ExitStack):
    """Signs in for each page, since a session lists the repositories that there were at the time."""

    def __init__(self, world, login):
        super().__init__()
        self.world, self.login = world, login

    def open(self, run):
        return self.enter_context(signed_in(self.world, self.login)).open(run)


@pytest.fixture
def reviewer(world):
    with Browser(world, "reviewer") as browser:
        yield browser


@pytest.fixture(params=[GitHubComments, JiraComments, Pages, CommandLine])
def front(request, world, reviewer):
    return request.param(world, reviewer)


def test_an_approval_passes_one_gate_however_often_it_arrives_and_a_stale_rejection_none(front):
    front.begin(*HELD, kind="merging")
    reject, approve = front.write("reject"), front.write("approve")
    front.world.hub.tick()
    assert approve() == ""
    (pull,) = front.repository.pulls
    assert "Nothing was decided" not in approve()
    assert reject() != ""
    assert (front.states, pull.state, pull.check(GATE).conclusion) == (["in_review"], "open", None)


def test_a_late_cancel_spares_a_run_that_was_asked_for_after_it(front):
    thinking = front.world.model.hold()
    front.begin(*HELD, settle=False)
    thinking.wait()
    cancel = front.write("cancel")
    thinking.release()
    front.world.settle()
    front.ask_again()
    assert cancel() != ""
    assert front.states == ["closed", "awaiting_publish"]
    assert front.send("reject") == ""
    assert front.states == ["closed", "closed"] and list(front.repository.branches) == ["main"]


def test_retrying_a_failed_revision_goes_on_from_the_patch_that_it_was_revising(front, reviewer):
    front.begin(*HELD)
    front.world.model.script(*NOTE)
    front.world.model.fail(401)
    reviewer.open(front.run).press("request_changes", text="Add a note.")
    front.world.settle()
    assert front.states == ["closed", "failed"]
    assert front.send("retry") == ""
    patch = front.world.store.runs.attachment(front.run.id, "patch")
    assert b"+    return sum(prices)\n" in patch and b"+Note." in patch
    assert (front.run.state, front.run.proof.verdict) == ("awaiting_publish", "proven")


def test_retry_keeps_within_the_hourly_limits(front):
    front.begin(NOTHING, kind="limited")
    assert front.send("retry") == ""
    assert "2 runs within an hour" in front.send("retry")
    assert front.states == ["no_change"] * 2


def test_what_is_approved_during_a_pause_waits_for_its_end(front):
    front.begin(*HELD)
    approve, world = front.write("approve"), front.world
    world.cli("pause")
    world.settle, settle = lambda: wait_for(lambda: front.states == ["proving"]), world.settle
    try:
        approve()
        wait_for(lambda: [job.kind for job in world.busy()] == ["work"])
        assert (front.states, front.repository.pulls) == (["proving"], [])
    finally:
        world.settle = settle
        world.cli("resume")
    world.settle()
    assert front.states == ["in_review"]


def test_a_replaced_run_cannot_be_retried_over_its_waiting_revision(world, reviewer):
    front = Pages(world, reviewer)
    front.begin(*HELD)
    replaced, tab = front.run, reviewer.open(front.run)
    world.model.script(*NOTE)
    revision = tab.press("request_changes", text="Add a note.").response.url
    assert tab.press("request_changes", text="Add a note.").response.url == revision  # a double click
    world.settle()
    assert reviewer.open(replaced).decisions == []
    assert "waits for a decision" in tab.press("reject", action="retry").text
    assert "waits for a decision" in world.cli("retry", replaced.id).stderr
    assert front.states == ["closed", "awaiting_publish"]


def test_request_changes_on_the_pages_blocks_the_merge_as_a_review_does(world, reviewer):
    pull = world.fixed_issue(repository=world.repository(name="merging-issue"))
    first = world.run(pull.repository)
    world.model.script(NOTHING)
    tab, second_tab = reviewer.open(first), reviewer.open(first)
    thinking = world.model.hold()
    for each in (tab, tab, second_tab):
        assert each.press("request_changes", text="Add a note.").status == 200
    thinking.release()
    pull.approve(by="colleague")
    world.settle()
    assert [run.state for run in world.runs(pull.repository)] == ["in_review", "no_change"]
    check = pull.check(GATE)
    assert (check.conclusion, pull.merged) == (
        None,
        False,
    ) and "reviewer has asked for changes" in check.summary

    reviewer.open(first).press("approve")
    world.settle()
    assert pull.merged


def test_request_changes_blocks_even_when_the_hourly_limit_allows_no_run(world, reviewer):
    pull = world.fixed_issue(repository=world.repository(name="limited-issue"))
    first = world.run(pull.repository)
    world.command(pull, "/fixbox fix More", NOTHING)
    pull.approve(by="colleague")
    refusal = reviewer.open(first).press("request_changes", text="Add a note.")
    world.settle()
    assert "2 runs within an hour" in refusal.text and "blocks the merge" in refusal.text
    assert pull.check(GATE).conclusion is None and len(world.runs(pull.repository)) == 2


def test_every_front_end_shows_the_merge_gate_that_the_check_does(world, reviewer):
    front = JiraComments(world, reviewer)
    front.begin(FIX, DONE)
    (pull,) = front.repository.pulls
    pull.approve(by="reader")
    pull.approve().dismiss()

    def shown():
        world.settle()
        page, gate = reviewer.open(front.run).text, world.json("show", front.run.id)["merge_gate"]
        texts = (page, world.cli("show", front.run.id).stdout, front.ticket.status_comment, gate["summary"])
        assert all(pull.check(GATE).title in " ".join(text.split()) for text in texts)
        return pull.check(GATE).title[:6], gate["approvers"], "Approved by" in page

    assert shown() == ("0 of 1", [], False)
    assert "reader has no write access" in reviewer.open(front.run).text
    pull.approve()
    assert shown() == ("1 of 1", ["reviewer"], True)


def test_request_changes_on_a_held_rebase_reaches_the_fixer(world, reviewer):
    pull = world.fixed_issue(repository=world.repository(name="shop-issue"))
    pull.repository.push({".fixbox.toml": 'gates.publish = "always"\n'})
    world.command(pull, "/fixbox rebase")
    held = world.run(pull.repository)
    assert (held.request.kind, held.state) == ("rebase", "awaiting_publish")
    world.model.script(*NOTE)
    reviewer.open(held).press("request_changes", text="THE-REVIEWERS-WORDS")
    world.settle()
    assert world.model.saw("THE-REVIEWERS-WORDS") and world.run(pull.repository).digest != held.digest
    world.command(pull, "/fixbox approve")
    assert pull.read("notes.txt") and "+ 1" not in pull.read("shop.py") and len(pull.commits) == 1
