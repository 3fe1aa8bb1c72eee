"""Every write is safe to repeat, and happens once whatever becomes of its reply."""

import pytest

from pipeline.errors import TryLater
from pipeline.github.client.errors import GitHubRefused, HeadMoved, NotMergeable
from tests.fakes.github.faults import WRITES


def publish_and_merge(shop, client):
    head = shop.branches["fixbox/1"]
    number = client.pulls.ensure(branch="fixbox/1", base="main", title="Fix", body="Fixes #1").number
    client.issues.ensure_comment(1, "status", "Done.")
    client.checks.ensure("proof", head, conclusion="success", title="Proven", summary="Yes")
    pull = shop.subjects[number]
    if not pull.reviews:
        pull.request_changes(inline=[("cart.py", 1, "Why?")])
    client.pulls.ensure_reply(number, pull.inline_comments[0].id, "run-2", "Because.")
    return client.pulls.merge(number, head)


def assert_each_happened_once(shop):
    [pull] = shop.pulls
    assert (pull.merged, pull.body) == (True, "Fixes #1")
    assert len(shop.subjects[1].comments) == len(shop.check_runs) == len(pull.inline_comments[0].replies) == 1
    assert shop.bare.git("rev-list", "--count", "main") == "2"


@pytest.fixture
def issue(shop):
    shop.push({"cart.py": "total = 2\n"}, branch="fixbox/1")
    return shop.open_issue("Wrong total")


@pytest.mark.parametrize("how", [502, "hang up"])
def test_a_lost_reply_is_adopted(hub, shop, client, issue, how):
    hub.faults.lose_every_first_reply(how)
    assert publish_and_merge(shop, client) == shop.head
    assert_each_happened_once(shop)
    assert [each.fault for each in hub.requests(WRITES)] == [str(how)] * 5


def test_a_timeout_after_a_write_is_adopted(hub, connect, issue):
    client = connect(timeout_seconds=1).repository("acme/shop")
    hub.faults.lose_reply("POST .*/comments", "timeout")
    until_done(lambda: client.issues.ensure_comment(1, "status", "Done."))
    assert [each.fault for each in hub.requests(WRITES)] == ["timeout"]
    assert len(issue.comments) == 1


def until_done(work):
    for _ in range(300):
        try:
            return work()
        except TryLater:
            continue
    raise AssertionError("It never finished")


@pytest.mark.parametrize("seed", range(1, 5))
def test_random_outages_change_nothing(hub, shop, client, issue, seed):
    hub.faults.at_random(seed, rate=0.2)
    until_done(lambda: publish_and_merge(shop, client))
    assert_each_happened_once(shop)
    assert any(each.fault for each in hub.traffic)


def test_doing_it_all_again_writes_nothing(hub, shop, client, issue):
    publish_and_merge(shop, client)
    hub.traffic.clear()
    assert publish_and_merge(shop, client) == shop.head
    assert hub.requests(WRITES) == []


def test_a_failed_post_is_sent_once(hub, client, issue):
    hub.faults.fail("POST .*/pulls", times=None)
    with pytest.raises(TryLater):
        client.pulls.ensure(branch="fixbox/1", base="main", title="Fix", body="")
    assert len(hub.requests(WRITES)) == 1


def test_only_our_own_marker_at_the_start_of_a_comment_counts(hub, client, issue):
    copied = issue.comment("<!-- fixbox:status -->\nMine", by="stranger")
    client.issues.ensure_comment(1, "answer", "You wrote `<!-- fixbox:status -->`")
    for number in range(110):
        issue.comment(f"Me too {number}")
    first = client.issues.ensure_comment(1, "status", "Working.")
    assert client.issues.ensure_comment(1, "status", "Done.").id == first.id
    assert [each.body.splitlines()[1] for each in issue.bot_comments][1:] == ["Done."]
    assert copied.history == issue.bot_comments[0].history == []


def test_oversized_text_is_cut_to_what_github_takes(shop, client, issue):
    long = "語" * 70_000
    client.issues.ensure_comment(1, "status", long)
    client.pulls.ensure(branch="fixbox/1", base="main", title=long, body=long)
    client.checks.ensure("proof", shop.head, conclusion="success", title=long, summary=long)
    for text in (issue.comments[0].body, shop.pulls[0].body, shop.check_runs[0].summary):
        assert text.endswith("語…") and 59_000 < len(text.encode()) <= 60_000


def test_a_fork_with_our_branch_name_is_not_adopted(hub, shop, client, issue):
    fork = shop.open_pull({"cart.py": ""}, branch="fixbox/1", by="stranger", fork=True)
    assert client.pulls.ensure(branch="fixbox/1", base="main", title="Fix", body="").author == hub.bot
    assert [(each.number, each.is_fork) for each in client.pulls.with_head(fork.head)] == [
        (fork.number, True)
    ]


def test_a_closed_pull_request_is_not_opened_again(shop, client, issue):
    number = client.pulls.ensure(branch="fixbox/1", base="main", title="Fix", body="").number
    shop.subjects[number].close()
    assert not client.pulls.ensure(branch="fixbox/1", base="main", title="Fix", body="").is_open
    assert len(shop.pulls) == 1


def test_an_unseen_branch_waits_and_an_empty_one_is_refused(client):
    with pytest.raises(TryLater, match="not caught up"):
        client.pulls.ensure(branch="fixbox/9", base="main", title="Fix", body="")
    with pytest.raises(GitHubRefused, match="No commits between"):
        client.pulls.ensure(branch="main", base="main", title="Fix", body="")


def test_one_bad_reviewer_does_not_lose_the_rest(shop, client):
    shop.teams.add("payments")
    pull = shop.open_pull({"a": ""}, by="colleague")
    names = ["colleague", "nobody", "reviewer", "acme/payments", "acme/unknown"]
    assert client.pulls.request_reviewers(pull.number, names) == ["reviewer", "acme/payments"]
    assert pull.requested_reviewers == ["reviewer", "payments"]


def test_a_finished_check_can_wait_again(shop, client):
    client.checks.ensure("gate", shop.head, conclusion="success", title="Approved", summary="1 of 1")
    client.checks.ensure("gate", shop.head, conclusion=None, title="Waiting", summary="0 of 1")
    assert not shop.passed("gate", shop.head)


def test_another_apps_check_of_the_same_name_is_left_alone(shop, client):
    theirs = shop.report_check("gate", "failure")
    client.checks.ensure("gate", shop.head, conclusion="success", title="Approved", summary="1 of 1")
    assert (theirs.conclusion, len(shop.check_runs)) == ("failure", 2)


def test_only_the_approved_commit_merges(shop, client):
    pull = shop.open_pull({"a": "1"})
    approved = pull.head
    pull.push({"a": "2"})
    with pytest.raises(HeadMoved):
        client.pulls.merge(pull.number, approved)
    assert not pull.merged


def test_a_branch_rule_stops_a_merge_with_its_reason(shop, client):
    shop.require_check("build")
    pull = shop.open_pull({"a": "1"})
    with pytest.raises(NotMergeable, match='"build" is expected'):
        client.pulls.merge(pull.number, pull.head)


def test_a_merge_uses_a_method_that_the_repository_allows(hub, shop, client):
    shop.merge_methods = {"rebase"}
    pull = shop.open_pull({"a": "1"})
    assert client.pulls.merge(pull.number, pull.head) == shop.head == client.pulls.get(1).merge_commit


def test_a_pull_request_closed_on_an_older_commit_is_not_adopted(shop, client):
    closed = shop.open_pull({"a": "1"}, branch="fixbox/1")
    closed.close()
    wanted = {"branch": "fixbox/1", "base": "main", "title": "Again", "body": ""}
    assert client.pulls.ensure(**wanted, head=closed.head).number == closed.number
    assert client.pulls.ensure(**wanted, head=closed.push({"a": "2"})).is_open
