import pytest

from pipeline.gates.merging import merge_gate
from pipeline.runs.identifiers import now
from pipeline.runs.reviews import MergeRules, Opinion, Reviews
from pipeline.runs.run import OwnCommit, ScreenedPatch
from tests.dashboard.site import HEAD, PATCH, Site

OTHER_PATCH = PATCH.replace(b"sum(prices)\n", b"0\n")


@pytest.mark.parametrize(
    ("state", "offered"),
    [
        ("fixing", ["instruct", "cancel"]),
        ("awaiting_plan", ["approve", "request_changes", "reject"]),
        ("awaiting_publish", ["approve", "request_changes", "reject"]),
        ("in_review", ["approve", "request_changes", "reject"]),
        ("failed", ["retry"]),
        ("merged", []),
        ("superseded", []),
    ],
)
def test_each_state_offers_what_can_be_done(site, state, offered):
    assert site.operator().open(site.add(state)).decisions == offered


@pytest.mark.parametrize(
    ("state", "action", "after"),
    [
        ("awaiting_plan", "approve", "fixing"),
        ("awaiting_publish", "approve", "proving"),
        ("awaiting_publish", "reject", "closed"),
        ("in_review", "reject", "closed"),
        ("fixing", "cancel", "cancelled"),
    ],
)
def test_a_decision_moves_the_run_and_enters_the_audit_trail(site, state, action, after):
    run = site.add(state)
    page = site.operator().open(run).press(action)
    assert site.state(run) == after
    assert f"the operator {action}" in page.text.partition("Audit trail")[2]


def test_retry_and_request_changes_lead_to_the_new_run(site):
    operator = site.operator()
    for state, action in [("failed", "retry"), ("awaiting_publish", "request_changes")]:
        run = site.add(state)
        page = operator.open(run).press(action, text="Keep it\r\nshort")
        new = site.store.runs.of_change(run.change)[-1]
        assert new.state == "queued" and page.response.url.path == f"/runs/{new.id}"
    assert new.request.instructions == "Keep it\nshort"


@pytest.mark.parametrize("action", ["approve", "reject", "request_changes"])
def test_a_stale_tab_is_refused_and_loses_no_words(site, action):
    run = site.add()
    tab = site.operator().open(run)
    site.replace_patch(run, OTHER_PATCH)
    refusal = tab.press(action, text="My long review")
    assert refusal.status == 409
    assert "has changed since you saw it" in refusal.text and "My long review" in refusal.text
    assert site.state(run) == "awaiting_publish"
    assert "return 0" in refusal.follow("Back to the run").text


def test_a_tab_from_the_publish_gate_cannot_pass_the_merge_gate(site):
    run = site.add()
    tab = site.operator().open(run)
    tab.press("approve")
    site.move(run, "in_review", commit=OwnCommit(sha=HEAD, made_at=now(), published_at=now()))
    assert tab.press("approve").status == 409
    assert site.store.changes.get(run.change).approvals == ()


def test_cancel_holds_while_the_work_moves_on_but_not_once_it_is_held(site):
    operator = site.operator()
    for state, outcome in [("proving", "cancelled"), ("awaiting_publish", "awaiting_publish")]:
        run = site.add("fixing")
        tab = operator.open(run)
        site.move(run, state, patch=ScreenedPatch(digest="1" * 64))
        tab.press("cancel")
        assert site.state(run) == outcome


@pytest.mark.parametrize(
    ("changed", "status"),
    [
        ({"csrf": ""}, 403),
        ({"csrf": "é"}, 403),
        ({"headers": {"sec-fetch-site": "same-site"}}, 403),
        ({"digest": ""}, 409),
        ({"action": "merge"}, 400),
        ({"action": "request_changes", "text": " \r\n"}, 400),
        ({"action": "request_changes", "text": "x" * 20_001}, 400),
        ({"text": "x" * 260_000}, 413),
    ],
)
def test_a_bad_form_decides_nothing(site, changed, status):
    run = site.add()
    assert site.operator().open(run).press("approve", **changed).status == status
    assert site.state(run) == "awaiting_publish"


def test_another_sessions_form_token_is_refused(site):
    run = site.add()
    theirs = site.operator().open(run).forms["approve"][1]["csrf"]
    assert site.operator().open(run).press("approve", csrf=theirs).status == 403


def test_a_reader_gets_no_buttons_and_cannot_post_a_decision(app_site):
    run = app_site.add(on=app_site.shop)
    page = app_site.signed_in("reader").open(run)
    assert page.decisions == [] and "takes write access" in page.text
    for action in ("approve", "reject", "cancel", "retry", "request_changes"):
        form = page.forms["logout"][1] | {"action": action, "digest": run.digest, "state": run.state}
        assert page.person.http.post(f"/runs/{run.id}/decision", data=form).status_code == 403
    assert app_site.state(run) == "awaiting_publish"


def test_a_writer_cannot_decide_in_another_repository(app_site):
    ours, theirs = app_site.add(on=app_site.shop), app_site.add(on=app_site.vault)
    page = app_site.signed_in("reviewer").open(ours)
    assert (
        page.person.http.post(f"/runs/{theirs.id}/decision", data=page.forms["approve"][1]).status_code == 404
    )
    assert app_site.state(theirs) == "awaiting_publish"


def test_write_access_is_asked_of_github_at_the_moment_of_deciding(app_site):
    run = app_site.add(on=app_site.shop)
    tab = app_site.signed_in("reviewer").open(run)
    app_site.shop.roles["reviewer"] = "read"
    assert tab.press("approve").status == 403
    app_site.shop.roles["reviewer"] = "write"
    app_site.github.faults.fail_permission_lookups()
    assert "could not confirm your access" in tab.press("approve").text
    assert app_site.state(run) == "awaiting_publish"
    app_site.github.faults.clear()
    tab.press("approve")
    assert [(each.by, each.digest) for each in app_site.store.runs.get(run.id)[0].approvals] == [
        ("reviewer", run.digest)
    ]


def test_the_merge_gate_is_offered_to_writers_other_than_the_requester(app_site):
    run = app_site.add("in_review", on=app_site.shop)
    requester = app_site.signed_in("maintainer").open(run)
    assert "approve" not in requester.decisions and "someone else must approve" in requester.text
    page = app_site.signed_in("reviewer").open(run).press("approve")
    assert "Approved by reviewer" in page.text and "approve" not in page.decisions


def test_policy_can_offer_the_merge_gate_to_the_requester(app_site, tmp_path):
    with Site(tmp_path, app_site.github, gates={"requester_may_approve": True}) as site:
        assert (
            "approve" in site.signed_in("maintainer").open(site.add("in_review", on=app_site.shop)).decisions
        )


def test_the_operator_cannot_pass_a_merge_gate_on_github(site):
    run = site.add("in_review", on="acme/shop")
    page = site.operator().open(run)
    assert "approve" not in page.decisions
    assert page.press("reject", action="approve").status == 409
    assert site.store.changes.get(run.change).approvals == ()


def test_no_approval_is_offered_for_a_branch_that_cannot_be_shown_whole(app_site):
    reviewer = app_site.signed_in("reviewer")
    assert "whole pull request" not in reviewer.open(app_site.add("in_review", on=app_site.shop)).text
    page = reviewer.open(app_site.add("in_review", on=app_site.shop, change={"digest": "2" * 64}))
    assert "approve" not in page.decisions and page.link("the whole pull request").endswith("/pull/7/files")


def test_comments_are_their_authors_alone_and_a_bad_one_loses_no_words(app_site):
    run = app_site.add(on=app_site.shop)
    page = app_site.signed_in("reviewer").open(run)
    mine = {"file": "1", "line": "2", "text": "Why sum?"}
    for wrong, status in [({"line": "99"}, 400), ({"file": "x"}, 400), ({"digest": "0"}, 409)]:
        refusal = page.press("comment", **mine | wrong)
        assert refusal.status == status and "Why sum?" in refusal.text
    page.press("comment", **mine)
    saved = page.press("comment", **mine)
    assert "With 1 comment on lines" in saved.text

    other = app_site.signed_in("maintainer").open(run)
    assert "Why sum?" not in other.text
    other.press("comment", id=saved.forms["edit"][1]["id"], delete="yes")
    assert "Why not?" in saved.press("edit", text="Why not?").text
    other.press("approve")
    assert "Why not?" in page.person.open(run).text.partition("were never sent")[2]


def test_an_instruction_joins_the_run_under_way_and_never_closes_a_patch_that_came_meanwhile(site):
    run = site.add("fixing")
    tab = site.operator().open(run)
    assert tab.press("instruct", text="Keep <T>").response.url.path == f"/runs/{run.id}"
    assert site.latest(run).request.instructions == "Keep <T>"
    site.move(run, "awaiting_publish")
    refusal = tab.press("instruct", text="And more")
    assert refusal.status == 409 and "And more" in refusal.text and site.state(run) == "awaiting_publish"


@pytest.mark.parametrize("also_on_github", [False, True])
def test_a_writer_dismisses_a_request_made_here_but_not_a_review_on_github(app_site, also_on_github):
    review = Opinion(by="reviewer", says="changes_requested", head=HEAD, at=now())
    rules = MergeRules(approvals=1, requester_may_approve=False, automatic=False)
    reviews = Reviews(head=HEAD, rules=rules, opinions=(review,) * also_on_github)
    run = app_site.add("in_review", on=app_site.shop, change={"reviews": reviews})
    app_site.signed_in("reviewer").open(run).press("request_changes", text="No.")
    page = app_site.signed_in("maintainer").open(run)
    assert ("dismiss" in page.decisions) != also_on_github
    assert page.press("reject", action="dismiss", objector="reviewer", text=" ").status == 409
    assert (
        page.press("reject", action="dismiss", objector="reviewer", text="Old.", objections="0").status == 409
    )
    after = page.press("reject", action="dismiss", objector="reviewer", text="They have left.")
    gate = merge_gate(app_site.store.changes.get(run.change))
    assert (gate.objectors, gate.passed) == (("reviewer",) * also_on_github, False)
    assert ("maintainer dismissed reviewer's request for changes: They" in after.text) != also_on_github
