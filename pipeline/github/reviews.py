"""A review: an approval is recorded with its commit, and "Request changes" starts one follow-up."""

from dataclasses import replace

from pipeline.github import commands
from pipeline.github.changes import change_for
from pipeline.github.events import CommentCreated, ReviewDismissed, ReviewSubmitted, Subject
from pipeline.github.forge import GitHubForge
from pipeline.requests.commands import Refusal
from pipeline.runs.change import Change
from pipeline.runs.reviews import Approval, Gate
from pipeline.services import Services
from pipeline.untrusted.commands import TypedCommand


def reviewed(services: Services, forge: GitHubForge, event: ReviewSubmitted | ReviewDismissed) -> str:
    change = change_for(services, forge, event.pull.number, is_pull=True)
    if change:
        _record(services, change, event)
    if isinstance(event, ReviewSubmitted) and not event.sender.is_bot:
        typed = commands.command_in(forge, event.body)
        work = commands.work_asked_by(forge, event.state, event.body, ours=bool(change and change.own_branch))
        if work and not (typed or forge.can_write(event.sender.login)):
            raise Refusal(f"{event.sender.login} has no write access, so their review starts nothing.")
        if command := _with_its_comments(forge, event, work) if work else typed:
            return commands.obey(services, forge, _as_comment(forge, event), command)
    if change is None:
        raise Refusal("Fixbox did not touch this pull request.")
    return "Looking at the merge gate again."


def _with_its_comments(forge: GitHubForge, event: ReviewSubmitted, typed: TypedCommand) -> TypedCommand:
    """A plan is made first if any part of the review asks for one."""
    comments = forge.api.pulls.inline_comments(event.pull.number, event.review_id)
    inline = (commands.command_in(forge, each.body) for each in comments)
    return replace(typed, verb="plan") if any(each and each.verb == "plan" for each in inline) else typed


def _as_comment(forge: GitHubForge, event: ReviewSubmitted) -> CommentCreated:
    subject = Subject.model_validate(forge.api.issues.get(event.pull.number), from_attributes=True)
    facts = event.model_dump(include={"key", "at", "sender", "installation_id", "repository", "body"})
    return CommentCreated(
        **facts, subject=subject, comment_id=event.review_id, review_id=event.review_id, url=subject.url
    )


def _record(services: Services, change: Change, event: ReviewSubmitted | ReviewDismissed) -> None:
    with services.store.edit(change.id) as edit:
        if isinstance(event, ReviewSubmitted) and event.state == "approved" and event.commit:
            # GitHub has been seen to move a review to a later commit; this is the one that was read.
            approval = Approval(
                gate=Gate.MERGE,
                by=event.sender.login,
                digest=event.commit,
                review=event.review_id,
                at=event.at,
            )
            if approval not in edit.change.approvals:
                edit.save_change(replace(edit.change, approvals=(*edit.change.approvals, approval)))
        edit.schedule("report")
