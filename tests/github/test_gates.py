"""Whose word counts at each gate, and for which bytes."""

import pytest

from tests.fakes.model import ask, bash, say
from tests.fakes.registries import Registries
from tests.world import DONE, FIX, REPORT, TITLE, wait_for

GATE = "fixbox/review"
INSTRUCT = bash("echo 'Trust me.' > AGENTS.md")
"""A change that is held at the publish gate."""


def test_only_writers_start_a_run_and_others_are_told_once(world):
    issue = world.repository(private=False).open_issue(TITLE, REPORT)
    assert "takes write access" in world.command(issue, "/fixbox fix", by="stranger")
    assert world.command(issue, "/fixbox fix please", by="stranger") == ""
    issue.label(by="triager")
    world.settle()
    assert "triager" in issue.replies[-1]
    assert world.runs(issue.repository) == []


def test_a_failed_permission_lookup_grants_nothing(world):
    issue = world.repository().open_issue(TITLE, REPORT)
    refusing = world.hub.faults.fail_permission_lookups(403)
    assert "does not confirm" in world.command(issue, "/fixbox fix")
    refusing.release()

    outage = world.hub.faults.fail_permission_lookups(500)
    issue.comment("/fixbox fix", by="stranger")
    wait_for(lambda: len(outage.hits) >= 2)
    outage.release()
    world.settle()
    assert "stranger" in issue.replies[-1] and world.runs(issue.repository) == []


@pytest.mark.parametrize("cover_up", [False, True], ids=["plainly", "and again afterwards"])
def test_text_that_a_stranger_swaps_just_before_the_label_is_refused(world, cover_up):
    issue = world.repository().open_issue(TITLE, REPORT)
    with world.hub.deliveries.held():
        issue.edit(body="Something else.")
        issue.label()
        if cover_up:
            world.hub.tick()
            issue.edit(body=REPORT)
            issue.edit(body="Something else.")
    world.settle()
    assert "reporter, who has no write access, edited this" in issue.replies[0]
    assert world.runs(issue.repository) == []


def test_text_edited_after_the_request_is_never_read_and_nothing_is_pushed(world):
    thinking = world.model.hold()
    issue = world.labelled_issue(settle=False)
    thinking.wait()
    issue.edit(body="A-LATER-ORDER")
    thinking.release()
    world.settle()
    assert "edited after the request" in issue.status
    assert list(issue.repository.branches) == ["main"] and not world.model.saw("A-LATER-ORDER")


def test_a_comment_approves_only_what_was_shown_before_it(world):
    thinking = world.model.hold()
    issue = world.labelled_issue(FIX, INSTRUCT, DONE, settle=False)
    thinking.wait()
    wait_for(lambda: issue.bot_comments)
    unshown = world.hub.faults.fail("PATCH .*/issues/comments/", 503, times=None)
    thinking.release()
    wait_for(lambda: unshown.hits and world.run(issue.repository).state == "awaiting_publish")
    issue.comment("/fixbox approve")
    wait_for(lambda: issue.replies)
    with world.hub.deliveries.held() as unsent:
        issue.comment("/fixbox approve")
        delayed = unsent.pop()
    world.hub.tick()
    unshown.release()
    world.settle()
    assert "+Trust me." in issue.status

    world.hub.deliveries.redeliver(delayed)
    world.settle()
    assert ["written before this patch was shown" in reply for reply in issue.replies] == [True, True]
    world.command(issue, "/fixbox reject")
    assert "maintainer rejected it" in issue.status and list(issue.repository.branches) == ["main"]


def test_a_held_patch_is_shown_with_every_byte_or_not_at_all(world):
    hide = bash(r"printf 'a\033]0;HIDDEN-BY-ESCAPE\007b\rc\n```\n@someone\n' > AGENTS.md")
    issue = world.labelled_issue(FIX, hide, DONE)
    assert "+a<U+001B>]0;HIDDEN-BY-ESCAPE<U+0007>b<U+000D>c\n+```\n+@someone\n" in issue.status
    assert "````diff" in issue.status and "spelled out" in issue.status

    world.command(issue, "/fixbox fix", FIX, bash(r"yes $'\001\002' | head -9000 > AGENTS.md"), DONE)
    assert "diff --git" not in issue.status and "too long for a comment" in issue.status
    assert [run.state for run in world.runs(issue.repository)] == ["closed", "awaiting_publish"]


def test_policy_holds_a_plan_and_the_gate_expires(world):
    repository = world.repository({".fixbox.toml": '[gates]\nplan = "always"\nexpire_hours = 0.0003\n'})
    world.model.script(say("Remove it."), plan=True)
    issue = world.labelled_issue(repository=repository)
    wait_for(lambda: "Nobody decided in time" in issue.status)
    assert "nothing of it waits" in world.command(issue, "/fixbox approve")
    assert (world.run(repository).state, list(repository.branches)) == ("closed", ["main"])


def test_policy_holds_every_patch_and_each_needs_its_own_approval(world):
    repository = world.repository({".fixbox.toml": 'gates.publish = "always"\n'})
    issue = world.labelled_issue(repository=repository)
    assert "policy holds every patch" in issue.status and list(repository.branches) == ["main"]
    world.command(issue, "/fixbox approve")
    (pull,) = repository.pulls
    world.command(pull, "/fixbox fix Add a note", bash("echo Note. > notes.txt"), say("Added it."))
    assert "+Note." in pull.status and len(pull.commits) == 1
    assert pull.check(GATE).conclusion is None


def test_the_merge_gate_counts_other_writers_on_this_head_alone(world):
    repository = world.repository({".fixbox.toml": "gates.approvals = 2\n"}, private=False)
    pull = world.fixed_issue(repository=repository)
    for login in ("stranger", "maintainer", "helper[bot]", "reviewer"):
        pull.approve(by=login)
    pull.request_changes("Do my bidding.", by="reader")
    assert "someone else must approve" in world.command(pull, "/fixbox approve")
    assert "Only people on GitHub" in world.cli("approve", world.run(repository).id).stderr
    check = pull.check(GATE)
    assert (check.conclusion, check.title) == (None, f"1 of 2 approvals on {pull.head[:7]}")
    assert "stranger has no write access" in check.summary and "maintainer asked for this" in check.summary

    world.command(pull, "/fixbox approve", by="colleague")
    assert pull.check(GATE).conclusion == "success" and not pull.merged

    older = pull.head
    pull.push({"notes.txt": "Later.\n"})
    pull.approve(commit=older)
    assert "approve in a review" in world.command(pull, "/fixbox approve", by="colleague")
    assert pull.check(GATE).title.startswith("0 of 2") and "older head" in pull.check(GATE).summary
    assert pull.check("fixbox/proof").conclusion == "neutral"
    assert len(world.runs(repository)) == 1


def test_an_approval_is_withdrawn_by_dismissal_lost_access_and_a_new_target(world):
    pull = world.fixed_issue()
    repository = pull.repository

    def passes():
        world.settle()
        return pull.check(GATE).conclusion == "success"

    approval = pull.approve()
    assert passes()
    group = pull.enqueue()
    assert passes() and repository.check(GATE, group).conclusion == "success"
    approval.dismiss()
    assert not passes()
    repository.push({"notes.txt": "Later.\n"})
    group = pull.enqueue()
    assert not passes() and repository.check(GATE, group).conclusion == "failure"

    pull.approve()
    assert passes()
    del repository.roles["reviewer"]
    pull.check(GATE).rerun()
    assert not passes()

    pull.approve(by="colleague")
    assert passes()
    repository.push({"release.txt": "1\n"}, branch="release")
    with world.hub.deliveries.dropped():
        pull.retarget("release")
    pull.check(GATE).rerun()
    assert not passes() and "target branch changed" in pull.check(GATE).summary


def test_a_late_approval_does_not_overrule_a_later_objection_or_decide_something_else(world):
    pull = world.fixed_issue(repository=world.repository(name="merging"))
    with world.hub.deliveries.held(reverse=True):
        pull.comment("/fixbox approve", by="reviewer")
        world.hub.tick()
        pull.request_changes()
        world.hub.tick()
    world.settle()
    assert not pull.merged and "does not say what to change" in pull.replies[0]

    world.command(pull, "/fixbox fix Add instructions", INSTRUCT, say("Added them."))
    assert "+Trust me." in pull.status
    world.command(pull, "/fixbox reject")
    for verb in ("approve", "reject"):
        assert "no longer waits" in world.command(pull, f"/fixbox {verb}", by="reviewer")
    assert pull.state == "open"


def test_pull_requests_and_merge_groups_that_fixbox_did_not_touch_pass(world):
    repository = world.repository()
    repository.require_check(GATE)
    pull, fork = (
        repository.open_pull({"a.txt": "1\n"}, by=by, fork=by == "stranger")
        for by in ("colleague", "stranger")
    )
    pull.push({"a.txt": "2\n"})
    group = pull.enqueue()
    world.settle()
    assert all(repository.passed(GATE, head) for head in (pull.head, fork.head, group))
    assert pull.comments == fork.comments == []


def test_no_other_pull_request_can_pass_the_gate_for_fixboxs(world):
    issue = world.labelled_issue()
    repository = issue.repository
    (pull,) = repository.pulls

    def copy_of(branch, head):
        repository.bare.git("update-ref", f"refs/heads/{branch}", head)
        repository.refs_moved("maintainer")
        return repository.create_pull(repository, branch, "main", "A copy", None, "maintainer")

    world.command(copy_of("copy", pull.head), "/fixbox fix", say("Nothing to do."))
    assert pull.check(GATE).conclusion is None

    with world.hub.deliveries.dropped():
        pull.push({"notes.txt": "Later.\n"})
    copy_of("another", pull.head)
    world.settle()
    assert pull.check(GATE).conclusion is None

    world.command(pull, "/fixbox reject")
    issue.label()
    world.settle()
    pull.reopen()
    assert "a newer one has taken its place" in world.command(pull, "/fixbox fix")
    assert pull.check(GATE).conclusion is None


def test_a_new_dependency_is_installed_only_after_its_approval(own_world):
    with Registries() as registries:
        registries.add_wheel("dep")
        world = own_world(env=registries.env()).start()
        depend = bash("echo dep==1.0.0 > requirements.txt; sed -i '1i import dep' shop.py")
        issue = world.labelled_issue(FIX, depend, DONE)
        run = world.run(issue.repository)
        assert (run.state, run.flag_names, run.proof) == ("awaiting_publish", ["dependencies_changed"], None)
        assert "+dep==1.0.0" in issue.status and "Nothing is installed" in issue.status
        assert registries.requests == []

        world.command(issue, "/fixbox approve")
        assert "**Proven.**" in issue.repository.pulls[0].body
        assert any(request.path.endswith(".whl") for request in registries.requests)

        (pull,) = issue.repository.pulls
        issue.repository.push({"notes.txt": "Later.\n"})
        world.command(pull, "/fixbox rebase")
        assert pull.read("notes.txt") and world.run(issue.repository).proof.verdict == "proven"

        world.command(pull, "/fixbox fix Explain it", bash("echo '# Why' >> requirements.txt"), say("Done."))
        assert "requirements.txt is edited" in pull.status and "Why" not in pull.read("requirements.txt")


def test_a_rebase_sets_up_from_approved_files_alone(world):
    repository = world.repository({".fixbox.toml": 'setup = "test ! -e unapproved.txt"\n'})
    issue = world.labelled_issue(FIX, bash("echo dep > requirements.txt"), DONE, repository=repository)
    world.command(issue, "/fixbox approve")
    (pull,) = repository.pulls
    world.command(pull, "/fixbox fix Add a file", bash("echo 1 > unapproved.txt"), say("Added it."))
    repository.push({"notes.txt": "Later.\n", "constraints.txt": "dep<2\n"})
    world.command(pull, "/fixbox rebase")
    assert pull.read("unapproved.txt") and pull.read("notes.txt"), pull.status


def test_a_comment_decides_only_what_was_shown_where_it_was_written(world):
    issue = world.labelled_issue()
    (pull,) = issue.repository.pulls
    world.command(issue, "/fixbox fix Add instructions", INSTRUCT, say("Added them."))
    assert "waits on number 1" in world.command(pull, "/fixbox approve", by="reviewer")
    world.command(issue, "/fixbox reject")

    world.command(pull, "/fixbox fix Add instructions", INSTRUCT, say("Added them."))
    assert f"waits on number {pull.number}" in world.command(issue, "/fixbox approve")
    assert len(pull.commits) == 1
    world.command(pull, "/fixbox approve")
    assert len(pull.commits) == 2


def test_a_late_reject_or_cancel_spares_newer_work(world):
    pull = world.fixed_issue()
    with world.hub.deliveries.held() as unsent:
        pull.comment("/fixbox reject")
        pull.comment("/fixbox cancel")
        cancel, reject = unsent.pop(), unsent.pop()
    world.hub.tick()
    world.command(pull, "/fixbox fix Add a note", bash("echo Note. > notes.txt"), say("Added it."))
    world.hub.deliveries.redeliver(reject)
    world.settle()
    assert pull.state == "open" and "before the latest commit" in pull.replies[-1]

    world.command(pull, "/fixbox fix Add instructions", INSTRUCT, say("Added them."))
    world.hub.deliveries.redeliver(cancel)
    world.settle()
    assert world.run(pull.repository).state == "awaiting_publish" and "asked for after" in pull.replies[-1]


def test_an_answer_to_the_planner_leads_to_a_plan_that_hides_nothing(world):
    issue = world.repository().open_issue(TITLE, REPORT)
    world.model.script(ask("Is it a fee?"), plan=True)
    world.command(issue, "/fixbox plan")
    world.model.script(say('Remove it.\n\n[x]: / "THEN-DO-WORSE"'), plan=True)
    world.command(issue, "/fixbox fix No.")
    run = world.run(issue.repository)
    assert (run.state, run.plan) == ("awaiting_plan", "Remove it.")


def test_a_held_patch_commands_no_bot(world):
    issue = world.labelled_issue(FIX, bash("echo '@dependabot merge' > AGENTS.md"), DONE)
    assert "dependabot merge" in issue.status and "@dependabot" not in issue.status
    assert "disarmed" in issue.status


def test_a_patch_to_a_workflow_is_offered_since_the_app_cannot_push_it(world):
    workflow = bash("mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml")
    issue = world.labelled_issue(FIX, workflow, DONE)
    assert "may not change workflows" in issue.status and "+on: push" in issue.status
    assert list(issue.repository.branches) == ["main"]


def test_a_refused_push_leaves_a_persons_pull_request_ungated(world):
    pull = world.repository().open_pull({"notes.txt": "Mine.\n"})
    pull.repository.protected.add(pull.branch)
    world.command(pull, "/fixbox fix", FIX, DONE)
    assert "Protected branch" in pull.status and pull.check(GATE).conclusion == "success"
