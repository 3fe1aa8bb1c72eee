import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from pipeline.config.settings import Settings
from pipeline.github.client.connection import GitHub
from pipeline.github.events import GitHubEvent
from pipeline.github.payloads import BadPayload, Ignored, parse
from tests.fakes.github import FakeGitHub

STORED = TypeAdapter(GitHubEvent)


def heard(hub):
    """The events since the last call."""
    parsed = [parse(each.event, each.payload, app_id=hub.app.id) for each in hub.deliveries.log]
    hub.deliveries.log.clear()
    return [each for each in parsed if not isinstance(each, Ignored)]


@pytest.fixture
def hub():
    with FakeGitHub() as hub:
        yield hub


@pytest.fixture
def shop(hub):
    return hub.repository("acme/shop", {"cart.py": "total = 1\n"})


@pytest.fixture
def client(hub, shop, tmp_path):
    github = GitHub(Settings(home=tmp_path, github=hub.settings()))
    return github.repository(shop.full_name, shop.installation.id, shop.id)


@pytest.fixture
def pull(hub, shop):
    pull = shop.open_pull({"a": "1"})
    heard(hub)
    return pull


def test_a_label_names_the_labeller_and_keeps_the_text(hub, shop):
    shop.open_issue("Wrong total", None, by="stranger").label(by="triager")
    event = heard(hub)[-1]
    assert (event.sender.login, event.subject.author, event.label) == ("triager", "stranger", "fixbox")
    assert (event.subject.body, event.subject.is_pull) == ("", False)
    assert (event.repository.id, event.installation_id) == (shop.id, shop.installation.id)


def test_a_repeat_has_the_same_key_and_a_new_label_has_another(hub, pull):
    pull.label()
    [delivery] = hub.deliveries.log
    pull.label()
    first, second = heard(hub)
    assert parse(delivery.event, delivery.payload).key == first.key != second.key


def test_our_own_comment_is_a_bots(hub, client, pull):
    client.issues.ensure_comment(1, "status", "Say /fixbox retry")
    [event] = heard(hub)
    assert (event.sender.is_bot, event.subject.is_pull, event.thread_id) == (True, True, None)


def test_a_review_is_one_event_and_only_inline_commands_are_more(hub, pull):
    review = pull.request_changes("No", inline=[("a", 1, "Why?"), ("a", 2, "And this?")])
    [event] = heard(hub)
    assert (event.state, event.commit, event.review_id) == ("changes_requested", pull.head, review.id)
    review.comments[1].reply("/FixBox fix")
    command = heard(hub)[-1]
    assert (command.thread_id, command.path, command.line) == (review.comments[1].id, "a", 2)


def test_a_pull_requests_life(hub, shop, pull):
    shop.push({"b": ""}, branch="next")
    head = pull.push({"a": "2"})
    pull.edit(body="Only words")
    pull.retarget("next")
    pull.merge()
    events = [(each.action, each.pull.head_sha) for each in heard(hub)]
    assert events == [("synchronised", head), ("retargeted", head), ("closed", head)]


def test_a_failed_workflow_is_one_event(hub, pull):
    run = pull.fail_workflow("boom")
    [event] = heard(hub)
    assert (event.kind, event.workflow_run_id, event.head_sha) == ("build_failed", run, pull.head)


def test_a_forks_main_is_not_ours(hub, shop):
    shop.open_pull({"a": ""}, branch="main", by="stranger", fork=True).fail_workflow()
    opened, failed = heard(hub)[-2:]
    assert (opened.pull.is_fork, failed.head_sha) == (True, opened.pull.head_sha)


def test_a_check_from_a_fork_names_no_branch_of_ours(hub, shop):
    fork = shop.open_pull({"a": ""}, branch="main", by="stranger", fork=True)
    heard(hub)
    shop.report_check("build", "failure", head=fork.head)
    shop.report_status("lint", "error", head=fork.head)
    assert [(each.kind, each.head_branch) for each in heard(hub)] == [("build_failed", None)] * 3


def test_our_own_failed_check_is_no_build_but_its_rerun_is_heard(hub, client, pull):
    client.checks.ensure("proof", pull.head, conclusion="failure", title="No", summary="-", external_id="7")
    assert heard(hub) == []
    pull.check("proof").rerun()
    [event] = heard(hub)
    assert (event.kind, event.head_sha) == ("check_pressed", pull.head)


def test_a_merge_group_names_its_pull_request(hub, pull):
    head = pull.enqueue()
    [event] = heard(hub)
    assert (event.head_sha, event.pull_number) == (head, 1)


def test_moves_and_installations(hub, shop, pull):
    shop.rename("store")
    shop.transfer("beta")
    shop.installation.suspend()
    renamed, removed, created, transferred, suspended = heard(hub)
    assert (renamed.old_name, transferred.old_name) == ("acme/shop", "acme/store")
    assert (removed.removed[0].id, created.added[0].full_name) == (shop.id, "beta/store")
    assert (suspended.action, suspended.account) == ("suspended", "beta")


@pytest.mark.parametrize(
    ("name", "payload"), [("ping", {}), ("issues", {"action": "typed"}), ("new", {"action": []})]
)
def test_the_unknown_is_ignored(name, payload):
    assert name in parse(name, payload).reason


def test_a_bad_payload_names_the_field():
    with pytest.raises(BadPayload, match=r"issue\.number must be a whole number"):
        parse("issues", {"action": "closed", "issue": {"number": "1"}})


@pytest.mark.parametrize(
    ("part", "field", "value", "problem"),
    [
        ("repository", "full_name", "acme/..", "must be OWNER/NAME"),
        ("repository", "id", True, "must be a whole number"),
        ("repository", "id", 2**63, "must be a whole number"),
        ("sender", "login", None, "must be text"),
        ("review", "commit_id", "--upload-pack=x", "must be a commit id"),
        ("review", "submitted_at", 1700000000, "must be a time"),
    ],
)
def test_a_value_that_github_would_never_send_is_refused(hub, pull, part, field, value, problem):
    pull.request_changes("No")
    [delivery] = hub.deliveries.log
    delivery.payload[part][field] = value
    with pytest.raises(BadPayload, match=f"{part}.{field} {problem}"):
        parse(delivery.event, delivery.payload)


@pytest.fixture(scope="module")
def samples():
    with FakeGitHub() as hub:
        shop = hub.repository()
        issue, pull = shop.open_issue("Title", "Body"), shop.open_pull({"a": ""})
        issue.label()
        issue.comment("Hello")
        issue.close()
        pull.request_changes(inline=[("a", 1, "/fixbox fix")]).dismiss()
        pull.fail_workflow()
        pull.enqueue()
        shop.report_check("build", "failure").rerun()
        shop.report_status("lint", "success")
        shop.transfer("beta")
        return [
            each for each in hub.deliveries.log if not isinstance(parse(each.event, each.payload), Ignored)
        ]


def places(node, path=()):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if not str(key).endswith(("_url", "_count", "_links")):
            yield (*path, key)
            if isinstance(value, dict | list):
                yield from places(value, (*path, key))


ODD = [
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    "\0\ud800",
    "0001-01-01T00:00:00+14:00",
    "../..",
    [],
    [1],
    {},
    {"id": "x"},
]


@settings(max_examples=500)
@given(data=st.data())
def test_a_damaged_payload_is_refused_or_can_be_stored(samples, data):
    delivery = data.draw(st.sampled_from(samples))
    payload = node = copy.deepcopy(delivery.payload)
    *parents, last = data.draw(st.sampled_from(list(places(payload))))
    for key in parents:
        node = node[key]
    node[last] = data.draw(st.sampled_from(ODD))
    try:
        event = parse(delivery.event, payload, app_id=1)
    except BadPayload:
        return
    assert isinstance(event, Ignored) or STORED.validate_json(event.model_dump_json()) == event
