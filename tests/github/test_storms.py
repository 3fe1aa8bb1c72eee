"""Whatever GitHub repeats, loses or refuses, there is one pull request, one comment and one merge."""

import pytest

from pipeline.store.jobs import Job
from tests.fakes.github import FakeGitHub
from tests.fakes.github.conformance import violations
from tests.fakes.github.published import webhook_examples
from tests.fakes.model import bash, say
from tests.world import DONE, FIX, REPORT, TITLE, wait_for

NOTE = bash("echo 'Sums prices.' > notes.txt"), say("Added a note.")


def review_and_merge(world, repository):
    """The shortest story with every kind of write in it. Each step's events arrive in reverse."""
    deliveries = world.hub.deliveries
    with deliveries.held(reverse=True):
        issue = world.labelled_issue(repository=repository, settle=False)
    world.settle()
    (pull,) = repository.pulls
    world.model.script(*NOTE)
    with deliveries.held(reverse=True):
        (thread,) = pull.request_changes(inline=[("shop.py", 1, "Add a note.")]).comments
    world.settle()
    with deliveries.held(reverse=True):
        pull.pass_workflow()
        pull.approve()
    world.settle()

    assert (repository.pulls, len(pull.commits), pull.merged_by) == ([pull], 2, world.hub.bot)
    assert [len(each) for each in (issue.bot_comments, pull.bot_comments, thread.replies)] == [1, 1, 1]
    assert [run.state for run in world.runs(repository)] == ["superseded", "merged"]
    assert len(world.hub.requests(f"PUT /.*{repository.full_name}/pulls/.*/merge")) == 1
    assert sorted(run.head for run in repository.check_runs if run.name == "fixbox/proof") == sorted(
        pull.commits
    )
    assert "Merged" in issue.status


def test_duplicated_and_reordered_deliveries_and_a_502_after_every_write(world):
    world.hub.deliveries.duplicate = True
    lost = world.hub.faults.lose_every_first_reply(502)
    review_and_merge(world, world.repository({"CODEOWNERS": "* @reviewer\n"}, name="merging"))
    for write in ("git-receive-pack", "/pulls", "/comments", "/check-runs", "/replies", "/merge"):
        assert any(line.endswith(write) for line, _ in lost.hits)


def test_on_enterprise_server_with_timeouts_after_the_writes_that_matter(own_world):
    env = {"FIXBOX_GITHUB__TIMEOUT_SECONDS": "3"}
    world = own_world(hub=FakeGitHub(enterprise=True), env=env).start()
    world.hub.deliveries.form_encoded = True
    writes = ("POST .*/pulls$", "POST .*/comments$", "PUT .*/merge$")
    lost = [world.hub.faults.lose_reply(write, "timeout") for write in writes]
    review_and_merge(world, world.repository(name="merging"))
    assert all(fault.hits for fault in lost)
    assert {each.reply.status for each in world.hub.requests("graphql")} == {200}


def test_a_closed_issue_cancels_its_run(world):
    thinking = world.model.hold()
    issue = world.labelled_issue(settle=False)
    thinking.wait()
    issue.close()
    wait_for(lambda: world.run(issue.repository).state == "cancelled")
    thinking.release()
    world.settle()
    assert "The issue was closed" in issue.status and list(issue.repository.branches) == ["main"]


@pytest.mark.parametrize("told", [True, False], ids=["told", "the event is lost"])
def test_a_closed_pull_request_cancels_its_run(world, told):
    pull = world.repository().open_pull({"a.txt": "1\n"})
    theirs, thinking = pull.head, world.model.hold()
    world.model.script(FIX, DONE)
    pull.comment("/fixbox fix")
    thinking.wait()
    if told:
        pull.close()
        wait_for(lambda: world.run(pull.repository).state == "cancelled")
    else:
        with world.hub.deliveries.dropped():
            pull.close()
    thinking.release()
    world.settle()
    assert "The pull request was closed" in pull.status and pull.repository.branches[pull.branch] == theirs


def test_a_pull_request_closed_before_we_knew_of_it_is_not_opened_again(world):
    opening = world.hub.faults.pause("POST .*/pulls$", after=True)
    issue = world.labelled_issue(settle=False)
    assert opening.reached.wait(world.patience)
    issue.repository.pulls[0].close()
    opening.release()
    world.settle()
    assert len(issue.repository.pulls) == 1 and "The pull request was closed" in issue.status


def test_bots_and_fixbox_itself_command_nothing(world):
    repository = world.repository()
    repository.roles |= {"helper[bot]": "admin", world.hub.bot: "admin"}
    issue = repository.open_issue(TITLE, REPORT)
    for bot in ("helper[bot]", world.hub.bot):
        issue.label(by=bot)
        issue.comment("/fixbox fix", by=bot)
    world.settle()
    assert (world.runs(repository), len(issue.comments)) == ([], 2)


def test_a_busy_subject_is_refused_and_a_busy_repository_waits(world):
    repository = world.repository(name="limited")
    first = world.labelled_issue(say("No idea."), repository=repository)
    world.command(first, "/fixbox retry")
    for again in ("/fixbox fix", "/fixbox retry"):
        assert "2 runs within an hour" in world.command(first, again)
    world.labelled_issue(say("No idea."), repository=repository)
    late = world.labelled_issue(repository=repository)
    assert [run.state for run in world.runs(repository)] == ["no_change"] * 3 + ["queued"]
    assert "It waits until" in late.status
    world.command(late, "/fixbox cancel")


def test_a_rate_limit_delays_a_run_and_holds_no_worker(own_world):
    world = own_world(env={"FIXBOX_WORKER__POLL_SECONDS": "1"}).start()
    thinking = world.model.hold()
    with world.hub.deliveries.dropped():  # so this also shows that the timer fetches what never arrived
        issue = world.labelled_issue(settle=False)
    thinking.wait()
    wait_for(lambda: issue.bot_comments)
    world.hub.faults.rate_limit(1800, secondary=True)
    thinking.release()
    wait_for(lambda: "rate limit" in (world.run(issue.repository).reason or ""))
    wait_for(lambda: not world.store.jobs.holders())
    assert (world.run(issue.repository).state, issue.repository.pulls) == ("proving", [])

    world.hub.faults.clear()
    world.store.jobs.ask(Job("work", world.run(issue.repository).change))  # as if the half hour had passed
    world.settle()
    assert len(issue.repository.pulls) == 1 and len(world.model.requests) == 2

    world.stop()
    issue.comment("/fixbox help")
    world.hub.deliveries.wait()
    world.env["FIXBOX_WORKER__POLL_SECONDS"] = "3600"
    world.start()
    wait_for(lambda: issue.replies, "the delivery that was missed while the service was down")


def test_the_pause_switch_holds_runs_and_merges(world):
    pull = world.fixed_issue(repository=world.repository(name="merging"))
    calls = len(world.model.requests)
    assert world.cli("pause").returncode == 0
    try:
        pull.approve()
        issue = world.labelled_issue(say("No idea."), settle=False)
        wait_for(lambda: issue.bot_comments and pull.bot_comments)
        assert "paused" in pull.status and not pull.merged
        assert (world.run(issue.repository).state, len(world.model.requests)) == ("queued", calls)
    finally:
        world.cli("resume")
    world.settle()
    assert pull.merged and world.run(issue.repository).state == "no_change"


@pytest.mark.full
def test_a_storys_traffic_matches_githubs_description(world):
    before = len(world.hub.traffic)
    review_and_merge(world, world.repository({"CODEOWNERS": "* @reviewer\n"}, name="merging"))
    assert not (found := violations(world.hub.traffic[before:])), "\n".join(found)


@pytest.mark.full
def test_every_published_payload_is_answered_and_starts_nothing(own_world):
    world = own_world().start()
    sent = [world.hub.deliveries.send(event, payload) for event, payload in webhook_examples()]
    world.settle()
    assert len(sent) == 329 and {each.status // 100 for each in sent} == {2}
    assert "Traceback" not in world.log and world.store.runs.newest() == []
