import socket

import pytest

from pipeline.errors import TryLater
from pipeline.github.client.errors import NotFound


@pytest.mark.parametrize("private", [True, False])
def test_only_writers_can_write(hub, github, private):
    hub.repository("acme/shop", private=private).roles["helper[bot]"] = "write"
    people = [
        "maintainer",
        "colleague",
        "reviewer",
        "triager",
        "reader",
        "stranger",
        "helper[bot]",
        "",
        "../x",
    ]
    assert list(filter(github.repository("acme/shop").can_write, people)) == people[:3]


def test_a_permission_is_never_remembered(shop, client):
    assert client.can_write("reviewer")
    shop.roles["reviewer"] = "read"
    assert not client.can_write("reviewer")


@pytest.mark.parametrize("status", [403, 404, 422])
def test_a_refused_permission_look_up_is_a_no(hub, client, status):
    hub.faults.fail_permission_lookups(status)
    assert not client.can_write("maintainer")


def test_an_outage_during_a_permission_look_up_is_no_yes(hub, client):
    hub.faults.fail_permission_lookups(500)
    with pytest.raises(TryLater):
        client.can_write("maintainer")


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("secondary", [False, True])
def test_a_rate_limit_says_how_long_to_wait(hub, client, status, secondary):
    hub.faults.rate_limit(1800, secondary=secondary, status=status)
    with pytest.raises(TryLater) as caught:
        client.can_write("maintainer")
    assert 1200 < caught.value.seconds <= 1801
    assert len(hub.traffic) == 1


def test_an_unreachable_server_is_named(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(TryLater, match=f"{address} could not be reached"):
            connect(api_url=f"http://{address}").installations()


def test_a_missing_issue_is_not_found(client):
    for read in (client.issues.get, client.issues.last_edits, client.pulls.get):
        with pytest.raises(NotFound):
            read(99)


def test_edits_name_who_made_them_and_nothing_else_counts(shop, client):
    issue = shop.open_issue("Wrong total", "Body")
    issue.comment("Seen")
    issue.label()
    assert client.issues.last_edits(1) == []
    issue.edit(title="New", by="stranger")
    assert [each.editor for each in client.issues.last_edits(1)] == ["stranger"]


def test_a_forks_head_can_be_fetched_and_follows_its_branch(shop, client, mirror):
    pull = shop.open_pull({"a": "1"}, by="stranger", fork=True)
    head = pull.push({"a": "2"}, by="stranger")
    assert mirror.fetch(client.remote(), "refs/pull/1/head") == head == client.pulls.get(1).head_sha
    assert client.pulls.get(1).merge_commit is None


def test_reviews_keep_their_commit_and_their_own_inline_comments(shop, client):
    pull = shop.open_pull({"a": "1"})
    first, seen = pull.request_changes(inline=[("a", 1, "One"), ("cart.py", 7, "Two")]), pull.head
    pull.push({"a": "2"})
    pull.approve(by="maintainer").dismiss()
    first.comments[0].reply("Agreed")
    states = [(each.state, each.commit == seen) for each in client.pulls.reviews(1)]
    assert states == [("changes_requested", True), ("dismissed", False), ("commented", False)]
    remarks = client.pulls.inline_comments(1, first.id)
    assert [(each.path, each.line) for each in remarks] == [("a", 1), ("cart.py", 7)]
    assert client.pulls.inline_comments(1)[-1].thread_id == remarks[0].id


def test_a_head_with_no_statuses_waits_for_nothing(shop, client):
    assert client.checks.of(shop.head) == []


def test_statuses_are_optional(shop, client):
    del shop.installation.permissions["statuses"]
    shop.report_check("build", None)
    assert [each.state for each in client.checks.of(shop.head)] == ["pending"]


def test_a_long_log_keeps_what_led_to_the_error(shop, client):
    run = shop.fail_workflow("installing\n" * 20_000 + "FAILED test_total")
    shop.check_runs[0].log += "cleaning up\n" * 20_000
    [log] = client.checks.failed_logs(run, limit=2000)
    assert "installing\nFAILED test_total\n##[error]" in log.text
    assert len(log.text) <= 2000


def test_an_expired_log_is_empty(shop, client):
    run = shop.fail_workflow("gone")
    shop.check_runs[0].log = None
    assert [(each.name, each.text) for each in client.checks.failed_logs(run)] == [("test", "")]


@pytest.mark.parametrize("ruleset", [False, True])
def test_a_required_check_is_found_by_name_and_branch(shop, client, ruleset):
    shop.push({"a": ""}, branch="release/1")
    shop.require_check("gate", ruleset=ruleset)
    asked = [("gate", "main"), ("other", "main"), ("gate", "release/1")]
    assert [client.checks.is_required(*each) for each in asked] == [True, False, False]
