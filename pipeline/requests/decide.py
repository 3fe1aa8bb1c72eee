"""A person's decisions at the gates. None waits for a worker."""

from dataclasses import replace
from datetime import datetime

from pipeline.gates import decisions
from pipeline.gates.decisions import Meant
from pipeline.gates.merging import has_objected, why_not_theirs_to_approve
from pipeline.requests.commands import Done, Refusal, RequestChanges, Sender, Stale, already_started, started
from pipeline.requests.start import add_run
from pipeline.runs.change import Change
from pipeline.runs.evidence import FlagName
from pipeline.runs.identifiers import now
from pipeline.runs.request import REPORT_LIMIT, Request
from pipeline.runs.reviews import OPERATOR, Approval, Gate, MergeRules, Opinion, Reviews
from pipeline.runs.run import Run, last_request
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.runs.status import OnHold, Working, cancelled, closed
from pipeline.services import Services
from pipeline.store.audit import Action
from pipeline.store.editing import Edit
from pipeline.untrusted.incoming import clean_plain


def why_decided_elsewhere(services: Services, run: Run, change: Change, person: str, via: str) -> str | None:
    """Write access to the repository is no way round a tracker's list of approvers."""
    if run.state not in HELD or person == OPERATOR:
        return None
    others = (source for name, source in services.sources_of(change).items() if name != via)
    return next(filter(None, (source.why_decided_there(change) for source in others)), None)


def take_decision(services: Services, edit: Edit, sender: Sender, meant: Meant) -> Run:
    return _remember(edit, sender, _waiting_run(services, edit, sender, meant))


def _waiting_run(services: Services, edit: Edit, sender: Sender, meant: Meant) -> Run:
    """The run that was meant, if it still waits as the sender saw it and is theirs to decide."""
    run = edit.run(meant.run)
    if reason := decisions.why_stale(run, meant):
        raise Stale(reason)
    if reason := decisions.why_nothing_waits(run, now()) or why_decided_elsewhere(
        services, run, edit.change, sender.name, sender.via
    ):
        raise Refusal(reason)
    if run.gate is Gate.MERGE and (reason := decisions.why_commit_unseen(edit.change, meant, sender.at)):
        raise Refusal(reason)
    return run


def _remember(edit: Edit, sender: Sender, run: Run) -> Run:
    return edit.save(replace(run, decided_by=(*run.decided_by, sender.cause)))


def approve_held(edit: Edit, sender: Sender, run: Run) -> Done:
    assert isinstance(run.status, OnHold) and run.gate and run.digest
    holds = run.status.holds
    action = Action.APPROVE_PLAN if run.gate is Gate.PLAN else Action.APPROVE_PUBLISH
    edit.audit(
        run, action, f"{sender.name} approved {decisions.what_is_held(run)} {run.digest}.", sender.name
    )
    approval = Approval(gate=run.gate, by=sender.name, digest=run.digest, at=now())
    run = replace(run, approvals=(*run.approvals, approval))
    if run.gate is Gate.PLAN:
        return Done(edit.move(run, Working(state=State.FIXING)), f"Approved run {run.id}.")
    assert run.patch
    if FlagName.DEPENDENCIES_CHANGED in holds:
        edit.attach(run, "setup_patch", edit.attachment(run, "patch") or b"")
    run = replace(run, patch=replace(run.patch, accepted=(*run.accepted, *holds)))
    return Done(edit.move(run, Working(state=State.PROVING)), f"Approved run {run.id}.")


def rules_for_approving(services: Services, change: Change, person: str) -> MergeRules:
    """The forge is asked only when the answer could refuse this person, since asking fetches the policy."""
    forge = services.forge_of(change)
    if reason := forge.why_cannot_approve(change, person):
        raise Refusal(reason)
    if change.reviews and person.lower() not in map(str.lower, change.requesters):
        return change.reviews.rules
    return forge.merge_rules()


def approve_merge(edit: Edit, sender: Sender, run: Run, rules: MergeRules) -> Done:
    change = edit.change
    assert run.head
    if reason := why_not_theirs_to_approve(sender.name, change, rules) or decisions.why_revision_comes_first(
        change, edit.runs()
    ):
        raise Refusal(reason)
    # Dated as written, so that a late delivery cannot overrule a later request for changes.
    approval = Approval(gate=Gate.MERGE, by=sender.name, digest=run.head, at=sender.at)
    known = change.reviews or Reviews(head=run.head, rules=rules)
    outsiders = tuple(person for person in known.outsiders if person != sender.name)
    reviews = replace(known, rules=rules, outsiders=outsiders)
    edit.save_change(replace(change, approvals=(*change.approvals, approval), reviews=reviews))
    edit.audit(run, Action.APPROVE_MERGE, f"{sender.name} approved {run.head} for merging.", sender.name)
    edit.schedule("report")
    return Done(run, f"Approved run {run.id}.")


def reject(edit: Edit, sender: Sender, run: Run) -> Done:
    if run.gate is Gate.MERGE:
        if not edit.change.own_branch:
            raise Refusal("That commit is already on a person's branch; revert it there.")
        if edit.change.pull:
            edit.save_change(replace(edit.change, state="closed", closing_pull=True))
        stop_runs(edit, f"{sender.name} rejected the change.")
    edit.audit(run, Action.REJECT, f"{sender.name} rejected this run.", sender.name)
    return Done(
        edit.move(run, closed(f"{sender.name} rejected it.", by=sender.name)), f"Rejected run {run.id}."
    )


def request_changes(
    services: Services, edit: Edit, sender: Sender, command: RequestChanges, turn: datetime | None
) -> Done:
    """Starts a run that goes on from this one's plan or patch. In review, it also blocks the merge."""
    if edit.run(command.meant.run).request.verifies:
        raise Refusal("Fixbox only verifies this patch; ask its author for changes.")
    if len(command.words) > REPORT_LIMIT:
        raise Refusal(f"That is over {REPORT_LIMIT:,} characters; shorten it.")
    wanted = clean_plain(command.words)
    if not wanted.text.strip():
        raise Refusal("Say what should change.")
    for each in edit.runs():  # the same words from a second tab
        said = (each.request.by, each.request.instructions) == (sender.name, wanted.text)
        revises = each.request.revises == command.meant.run or has_objected(edit.change, sender.name)
        if said and revises and each.state in UNFINISHED and each.id != command.meant.run:
            return already_started(each)
    if reason := decisions.why_closed(edit.change):
        raise Refusal(reason)
    run = take_decision(services, edit, sender, command.meant)
    if run.gate is Gate.MERGE:
        _object(edit, sender, run)
        request = Request(kind="review", by=sender.name, on_pull=edit.change.pull is not None)
    else:
        request = replace(
            run.request, by=sender.name, automatic=False, revises=run.id, plan_first=run.gate is Gate.PLAN
        )
    edit.audit(run, Action.REQUEST_CHANGES, f"{sender.name} asked for changes.", sender.name)
    request = replace(request, instructions=wanted.text, dropped=(*request.dropped, *wanted.dropped))
    return started(add_run(edit, sender, request, turn))


def block_merge_without_a_run(services: Services, sender: Sender, command: RequestChanges) -> str:
    """For a request that the hourly limits turn down. Returns what to add to that refusal."""
    with services.store.edit(command.change.id) as edit:
        if (run := _waiting_run(services, edit, sender, command.meant)).gate is not Gate.MERGE:
            return ""
        _object(edit, sender, run)
        edit.audit(run, Action.REQUEST_CHANGES, f"{sender.name} asked for changes.", sender.name)
        edit.schedule("report")
    return " Meanwhile your request blocks the merge."


def _object(edit: Edit, sender: Sender, run: Run) -> None:
    objection = Opinion(by=sender.name, says="changes_requested", head=run.head, at=sender.at)
    edit.save_change(replace(edit.change, objections=(*edit.change.objections, objection)))


def cancel(edit: Edit, sender: Sender, named: str | None) -> Done:
    runs = [edit.run(named)] if named else edit.runs()
    if not (unfinished := [run for run in runs if run.state in UNFINISHED]):
        raise Refusal(decisions.why_not_cancelled(last_request(runs)))
    spared = [] if named else [run for run in unfinished if decisions.asked_after(run, sender.at)]
    late = spared and f"Run {spared[0].id} was asked for after that was written; cancel again to stop it too."
    if spared == unfinished:
        raise Refusal(late)
    for run in unfinished:
        if run not in spared:
            edit.audit(run, Action.CANCEL, f"{sender.name} cancelled this run.", sender.name)
            stopped = edit.move(
                _remember(edit, sender, run), cancelled(f"{sender.name} cancelled it.", by=sender.name)
            )
    return Done(stopped, f"Cancelled. {late}" if late else "Cancelled.")


def stop_runs(edit: Edit, reason: str) -> None:
    for run in edit.runs():
        if run.state in UNFINISHED:
            edit.move(run, cancelled(reason))
