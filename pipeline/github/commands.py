"""What a label, a new issue or a comment asks of Fixbox."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.gates.decisions import written_before
from pipeline.github import verifying
from pipeline.github.changes import change_for
from pipeline.github.client.issues import find_marked
from pipeline.github.client.records import Comment
from pipeline.github.deciding import decide
from pipeline.github.events import CommentCreated, IssueLabelled, IssueOpened
from pipeline.github.exhibits import RECENT_EDIT
from pipeline.github.forge import GitHubForge
from pipeline.github.notices import tell_of_a_reply
from pipeline.github.recalling import recall_issue, recall_pull
from pipeline.github.rendering import sentence
from pipeline.github.starting import Asked, sender_of, start_answer, start_work
from pipeline.github.status import STATUS
from pipeline.github.traces import traces_in
from pipeline.requests.commands import Refusal
from pipeline.requests.dispatch import already_done
from pipeline.requests.meaning import accepts_a_reply, is_for_someone_else, question_before, understood
from pipeline.requests.recovering import was_asked_meanwhile
from pipeline.runs.run import Run, last_request
from pipeline.services import Services
from pipeline.store.deliveries import NO_COMMAND
from pipeline.untrusted.commands import VERBS, TypedCommand, may_hold_a_command, nearest_verb, parse_command
from pipeline.untrusted.incoming import clean_markdown
from pipeline.untrusted.outgoing import clip, code_span
from templates import render


def command_in(forge: GitHubForge, text: str) -> TypedCommand | None:
    return parse_command(text, forge.github.slug) if may_hold_a_command(text) else None


def labelled(services: Services, forge: GitHubForge, event: IssueLabelled) -> str:
    in_body = event.sender.login == event.subject.author and command_in(forge, event.subject.body)
    with _answering(services, forge, event, quietly=bool(in_body) and bool(_runs_on(services, forge, event))):
        return start_work(
            services, forge, event, TypedCommand("plan" if in_body and in_body.verb == "plan" else "fix")
        ).summary


def opened(services: Services, forge: GitHubForge, event: IssueOpened) -> str:
    if (typed := command_in(forge, event.subject.body)) is None:
        raise Refusal(NO_COMMAND)
    typed = understood(typed, [])
    # An issue that is opened with the label too is two events, and one request.
    with _answering(services, forge, event, quietly=bool(_runs_on(services, forge, event))):
        # The words around the command are the report, and need not be said twice.
        if typed.verb == "ask":
            return start_answer(services, forge, event, TypedCommand("ask", typed.argument)).summary
        if typed.asks_for_work:
            return start_work(services, forge, event, TypedCommand(typed.verb)).summary
        if typed.verb in VERBS and typed.verb != "help":
            raise Refusal("Fixbox has no run here; start one with `/fixbox fix`.")
        return _help(forge, event, typed)


def commented(services: Services, forge: GitHubForge, event: CommentCreated) -> str:
    if (typed := command_in(forge, event.body)) is None:
        return _replied(services, forge, event)
    return obey(services, forge, event, typed)


def obey(services: Services, forge: GitHubForge, event: CommentCreated, typed: TypedCommand) -> str:
    with _answering(services, forge, event):
        runs = _runs_on(services, forge, event)
        if done := already_done(services.store, None, sender_of(event).cause):
            return done.summary
        typed = understood(typed, runs)
        if typed.asks_for_work and _is_part_of_a_review(forge, event):
            return "It is read with its review, which starts one run for all of its comments."
        may_accept = typed.asks_for_work or typed.verb.lower() in ("approve", "accept")
        accepted = _reporters_replies(services, forge, event) if may_accept and accepts_a_reply(typed) else []
        if typed.asks_for_work or accepted:
            return start_work(services, forge, event, typed, accepted).summary
        if typed.verb == "ask":
            return start_answer(services, forge, event, typed).summary
        if typed.verb == "verify":
            if not event.subject.is_pull:
                raise Refusal("An issue has no commits to verify; ask on a pull request.")
            return verifying.asked_for(services, forge, event.subject.number, sender_of(event), comment=True)
        if typed.verb in VERBS and typed.verb != "help":
            return decide(services, forge, event, typed)
        return _help(forge, event, typed)


def _replied(services: Services, forge: GitHubForge, event: CommentCreated) -> str:
    """Most comments end here, at the cost of no request to GitHub."""
    words = clean_markdown(event.body).text if (run := _asking_run(services, forge, event)) else ""
    if run is None or not words or event.thread_id or is_for_someone_else(words):
        raise Refusal(NO_COMMAND)
    if forge.can_write(event.sender.login):
        return obey(services, forge, event, TypedCommand("fix", words))
    if event.sender.login != event.subject.author:
        raise Refusal("Only a writer or the reporter can answer Fixbox's question.")
    tell_of_a_reply(forge, event.subject.number, run)
    return "The reporter's reply waits for a writer's word."


def _asking_run(services: Services, forge: GitHubForge, event: CommentCreated) -> Run | None:
    """The run whose question this comment can be a reply to."""
    runs = _runs_on(services, forge, event)
    if not (runs and question_before(services.store.changes.get(runs[0].change), runs, event.at)):
        return None
    return run if (run := last_request(runs)).request.on_pull == event.subject.is_pull else None


def _reporters_replies(services: Services, forge: GitHubForge, event: CommentCreated) -> list[Comment]:
    run, reporter = _asking_run(services, forge, event), event.subject.author
    if not (run and run.asked_its_question_at) or forge.can_write(reporter):
        return []
    return [
        each
        for each in forge.api.issues.comments(event.subject.number)
        if each.author == reporter
        and not each.is_bot
        and not written_before(each.created_at, run.asked_its_question_at)
        and each.id < event.comment_id
        and (each.updated_at == each.created_at or each.updated_at < event.at - RECENT_EDIT)
    ]


def _runs_on(services: Services, forge: GitHubForge, event: Asked) -> list[Run]:
    subject, store = event.subject, services.store
    if subject.is_pull:
        change = store.changes.with_pull(forge.repository.name, subject.number)
    else:
        change = change_for(services, forge, subject.number, is_pull=False)
    return store.runs.of_change(change.id) if change else []


def _help(forge: GitHubForge, event: Asked, typed: TypedCommand) -> str:
    unknown = None if typed.verb == "help" else code_span(clip(typed.verb, 40))
    text = render("github/help.md", unknown=unknown, nearest=nearest_verb(typed.verb), name=forge.github.slug)
    _reply(forge, event, _marker(event), text)
    return "Answered with the list of commands."


@contextmanager
def _answering(
    services: Services, forge: GitHubForge, event: Asked, *, quietly: bool = False
) -> Iterator[None]:
    """The start gate. Whoever is refused, at it or past it, is told why."""
    login = event.sender.login
    # A stranger has one reply on a subject, however often they try.
    marker = f"reply:{login}"
    try:
        if not forge.api.can_write(login):
            raise Refusal(f"Commanding Fixbox takes write access, which GitHub does not confirm for {login}.")
        marker = _marker(event)
        if _was_answered(services, forge, event, marker):
            quietly = True
            raise Refusal("Fixbox had answered it already.")
        _acknowledge(forge, event)
        yield
    except Refusal as refusal:
        if not quietly:
            _reply(forge, event, marker, sentence(str(refusal)))
        raise


def _was_answered(services: Services, forge: GitHubForge, event: Asked, marker: str) -> bool:
    """After a restore, an event comes a second time. Whatever run it started is taken back on the way."""
    subject = event.subject
    if subject.is_pull:
        in_a_thread = isinstance(event, CommentCreated) and bool(event.thread_id)
        comments = recall_pull(services, forge, subject.number, inline=in_a_thread, author=subject.author)
    else:
        comments = recall_issue(services, forge, subject.number, event.at)
    # An issue's opening and its label can share a second, and so a marker.
    shared = not isinstance(event, CommentCreated) and command_in(forge, subject.body)
    if not shared and find_marked(comments, marker, forge.own_login):
        return True
    runs, status = _runs_on(services, forge, event), find_marked(comments, STATUS, forge.own_login)
    if (
        status
        and not isinstance(event, CommentCreated)
        and was_asked_meanwhile(runs, traces_in(status.body), event.at, status.updated_at)
    ):
        return True
    # A pull request with no trace does not say what asked for it, but it came after that.
    untraced = (run.published_at for run in runs if run.recovered and not run.cause)
    return not subject.is_pull and any(opened_at and event.at <= opened_at for opened_at in untraced)


def _acknowledge(forge: GitHubForge, event: Asked) -> None:
    if isinstance(event, CommentCreated) and event.thread_id:
        forge.api.issues.acknowledge(f"pulls/comments/{event.comment_id}")
    elif isinstance(event, CommentCreated) and not event.review_id:
        forge.api.issues.acknowledge(f"issues/comments/{event.comment_id}")
    else:  # a review itself takes no reaction
        forge.api.issues.acknowledge(f"issues/{event.subject.number}")


def _marker(event: Asked) -> str:
    return f"reply:{event.comment_id if isinstance(event, CommentCreated) else int(event.at.timestamp())}"


def _reply(forge: GitHubForge, event: Asked, marker: str, text: str) -> None:
    if isinstance(event, CommentCreated) and event.thread_id:
        forge.api.pulls.ensure_reply(event.subject.number, event.thread_id, marker, text)
    else:
        forge.api.issues.ensure_comment(event.subject.number, marker, text)


def _is_part_of_a_review(forge: GitHubForge, event: CommentCreated) -> bool:
    if not (event.thread_id and event.review_id):
        return False
    ours = event.subject.author == forge.own_login
    reviews = forge.api.pulls.reviews(event.subject.number)
    return any(
        each.id == event.review_id and work_asked_by(forge, each.state, each.body, ours=ours)
        for each in reviews
    )


def work_asked_by(forge: GitHubForge, state: str, body: str, *, ours: bool) -> TypedCommand | None:
    """Set if this review starts a run. On Fixbox's pull request, a request for changes is enough."""
    typed = command_in(forge, body)
    if typed and understood(typed, []).asks_for_work:
        return typed
    if ours and state == "changes_requested" and not (typed and typed.verb in ("reject", "cancel")):
        return TypedCommand("fix", clean_markdown(body).text)
    return None
