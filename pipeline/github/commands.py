"""The label and the `/fixbox` commands."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.gates.holding import Decision
from pipeline.gates.merging import is_barred
from pipeline.github.events import CommentCreated, IssueLabelled
from pipeline.github.reading import (
    change_for,
    open_change_on,
    persons_pull,
    read_discussion,
    read_subject,
    read_thread,
)
from pipeline.github.rendering import sentence
from pipeline.github.review_check import current_gates
from pipeline.ports import GitHubPlace
from pipeline.requests import decide as deciding
from pipeline.requests.start import Refusal, next_slot, start_run, started
from pipeline.runs.change import Change
from pipeline.runs.run import Request, Run
from pipeline.runs.states import HELD, UNFINISHED, State
from pipeline.services import Services
from pipeline.untrusted.commands import VERBS, Command, parse_command, quoted
from pipeline.untrusted.incoming import clean_markdown
from pipeline.untrusted.outgoing import clip, code_span
from templates import render

Asked = IssueLabelled | CommentCreated


def labelled(services: Services, place: GitHubPlace, event: IssueLabelled) -> str:
    with _answering(place, event):
        return _start(services, place, event, Command("fix"))


def commented(services: Services, place: GitHubPlace, event: CommentCreated) -> str:
    if (command := parse_command(event.body)) is None:
        raise Refusal("The comment holds no command.")
    with _answering(place, event):
        if command.verb in ("fix", "plan"):
            return _start(services, place, event, command)
        if command.verb in VERBS and command.verb != "help":
            return _decide(services, place, event, command.verb)
        unknown = None if command.verb == "help" else code_span(clip(command.verb, 40))
        _reply(place, event, f"reply:{event.comment_id}", render("github/help.md", unknown=unknown))
        return "Answered with the list of commands."


@contextmanager
def _answering(place: GitHubPlace, event: Asked) -> Iterator[None]:
    """The start gate. Whoever is refused, at it or past it, is told why."""
    login = event.sender.login
    # A stranger has one reply on a subject, however often they try.
    marker = f"reply:{login}"
    try:
        if not place.api.can_write(login):
            raise Refusal(f"Commanding Fixbox takes write access, which GitHub does not confirm for {login}.")
        marker = (
            f"reply:{event.comment_id if isinstance(event, CommentCreated) else int(event.at.timestamp())}"
        )
        yield
    except Refusal as refusal:
        _reply(place, event, marker, sentence(str(refusal)))
        raise


def _reply(place: GitHubPlace, event: Asked, marker: str, text: str) -> None:
    if isinstance(event, CommentCreated) and event.thread_id:
        place.api.pulls.ensure_reply(event.subject.number, event.thread_id, marker, text)
    else:
        place.api.issues.ensure_comment(event.subject.number, marker, text)


def _start(services: Services, place: GitHubPlace, event: Asked, command: Command) -> str:
    subject, by, trigger = event.subject, event.sender.login, f"github:{event.key}"
    if services.store.runs.triggered(trigger):
        return started(None)
    if not subject.is_open:
        raise Refusal("This is closed; reopen it first.")
    change = open_change_on(services, place, subject.number) if subject.is_pull else None
    if change and (change.pull is None or change.pull.ours):
        if _is_part_of_a_review(place, event):
            return "It is read with its review, which starts one run for all of its comments."
        # Its description is our own writing, so only the discussion is read.
        discussion, dropped = read_discussion(place, subject.number, event.at)
        draft, request = change, Request(by=by, instructions=quoted(discussion), dropped=dropped)
    else:
        title, request = read_subject(place, subject, by, event.at)
        draft = (
            persons_pull(place, subject.number, title)
            if subject.is_pull
            else Change(
                source="github",
                repository=place.repository,
                subject=f"issue:{subject.number}",
                title=title,
                issue=subject.number,
            )
        )
    asked: dict[str, object] = {
        "plan_first": command.verb == "plan",
        "on_pull": subject.is_pull,
        "asked_at": event.at,
    }
    if isinstance(event, CommentCreated):
        thread, withheld = read_thread(place, event)
        words = (request.instructions, quoted(thread), command.words)
        asked["instructions"] = "\n\n".join(filter(None, words))
        asked["dropped"] = (*request.dropped, *withheld, *clean_markdown(event.body).dropped)
        asked["threads"] = (event.thread_id,) if event.thread_id else ()
    only_if_idle = isinstance(event, IssueLabelled)
    return started(
        start_run(services, draft, request.model_copy(update=asked), trigger, only_if_idle=only_if_idle)
    )


def _is_part_of_a_review(place: GitHubPlace, event: Asked) -> bool:
    if not (isinstance(event, CommentCreated) and event.review_id):
        return False
    reviews = place.api.pulls.reviews(event.subject.number)
    return any(each.id == event.review_id and asks_for_a_follow_up(each.state, each.body) for each in reviews)


def asks_for_a_follow_up(state: str, body: str) -> bool:
    """Whether this review of our pull request starts a run."""
    command = parse_command(body)
    if command and command.verb in ("fix", "plan", "reject", "cancel"):
        return command.verb in ("fix", "plan")
    return state == "changes_requested"


def _decide(services: Services, place: GitHubPlace, event: CommentCreated, verb: str) -> str:
    store, subject = services.store, event.subject
    change = change_for(services, place, subject.number, is_pull=subject.is_pull)
    if change is None:
        raise Refusal("Fixbox has no run here; start one with `/fixbox fix`.")
    cause = f"github:{event.key}"
    decision = Decision(by=event.sender.login, written_at=event.at, written_on=subject.number, cause=cause)
    runs = store.runs.of_change(change.id)
    if store.runs.triggered(cause) or any(cause in run.decided_by for run in runs):
        return "It had already been acted on."
    if verb == "rebase":
        if not (change.head and change.state == "open"):
            raise Refusal("Fixbox has no open pull request here to rebase.")
        request = Request(kind="rebase", by=decision.by, on_pull=True, asked_at=event.at)
        return started(start_run(services, change, request, cause))
    if verb == "retry":
        return started(deciding.retry(store, runs[-1].id, decision, not_before=next_slot(services, change)))
    if verb == "cancel":
        for run in [run for run in runs if run.state in UNFINISHED] or runs[-1:]:
            deciding.cancel(store, run.id, decision)
        return "Cancelled."
    run = _undecided(runs, on_pull=subject.is_pull)
    if run.state in HELD and change.confidential:
        raise Refusal("What waits is shown only on the ticket; read it and decide there.")
    if verb == "approve":
        if deciding.belongs_on_the_ticket(services.settings.jira, run, change, decision.by):
            raise Refusal(deciding.ON_THE_TICKET)
        if run.state is State.IN_REVIEW:
            _require_a_say_in_merging(place, change, decision.by)
        deciding.approve(store, run.id, decision)
        return f"Approved run {run.id}."
    deciding.reject(store, run.id, decision)
    return f"Rejected run {run.id}."


def _undecided(runs: list[Run], *, on_pull: bool) -> Run:
    for run in runs:
        if run.state in HELD:
            return run
    for index, run in enumerate(runs):
        if run.state is State.IN_REVIEW:
            if not on_pull:
                raise Refusal("The patch is in its pull request now; decide there.")
            # A word meant for a held plan or patch must not merge or close the pull request instead.
            if any(later.shown_at for later in runs[index + 1 :]):
                raise Refusal(
                    "The plan or patch that was shown here no longer waits; "
                    "to decide on the pull request itself, review it or close it."
                )
            return run
    return runs[-1]


def _require_a_say_in_merging(place: GitHubPlace, change: Change, login: str) -> None:
    """The gate would not count these approvals either, but only its check would say so."""
    if is_barred(login, change, current_gates(place)):
        raise Refusal(f"{login} asked for this change, so someone else must approve it.")
    if change.pull and place.api.pulls.get(change.pull.number).head_sha != change.head:
        raise Refusal(
            "Someone has pushed since Fixbox did, and a comment names no commit; approve in a review."
        )
