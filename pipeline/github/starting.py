"""From a writer's words on an issue or a pull request to a run: a fix, a plan or an answer."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.github.changes import open_change_on, persons_pull
from pipeline.github.client.records import Comment
from pipeline.github.conversation import Occasion
from pipeline.github.events import CommentCreated, IssueLabelled, IssueOpened, ReviewSubmitted
from pipeline.github.forge import GitHubForge
from pipeline.github.reading import read_request
from pipeline.requests.commands import Done, Refusal, Sender, Start
from pipeline.requests.dispatch import already_done, dispatch
from pipeline.runs.change import ASKING, Change
from pipeline.services import Services
from pipeline.untrusted.commands import FREE_TEXT, TypedCommand, quoted
from pipeline.untrusted.incoming import clean_markdown, clean_plain

Asked = IssueLabelled | IssueOpened | CommentCreated


def sender_of(event: Asked | ReviewSubmitted) -> Sender:
    return Sender(event.sender.login, "github", event.at, f"github:{event.key}")


def start_work(
    services: Services,
    forge: GitHubForge,
    event: Asked,
    typed: TypedCommand,
    accepted: Sequence[Comment] = (),
) -> Done:
    """`accepted` are the reporter's replies to Fixbox's question, for which the writer vouches."""
    subject, sender = event.subject, sender_of(event)
    if done := already_done(services.store, None, sender.cause):
        return done
    if not subject.is_open:
        raise Refusal("This is closed; reopen it first.")
    change = open_change_on(services, forge, subject.number) if subject.is_pull else None
    ours = change if change and change.own_branch else None
    replies = [clean_markdown(each.body) for each in accepted]
    own = [clean_markdown(event.body)] if isinstance(event, CommentCreated) else []
    read = read_request(
        forge, None if ours else subject, sender.name, _occasion(event, accepted), [*own, *replies]
    )
    vouched = [f"The reporter answered:\n\n{quoted(each.text)}" for each in replies]
    request = replace(
        read.request,
        kind="review" if ours and _is_a_review(event) else "fix",
        instructions="\n\n".join(filter(None, [*vouched, typed.words])),
        plan_first=typed.verb == "plan",
        may_be_a_question=typed.verb == FREE_TEXT,
    )
    if request.kind == "review" and not (request.instructions or request.numbered_threads):
        raise Refusal("The review does not say what to change; add it with `/fixbox fix ...`.")
    if subject.is_pull:
        draft = ours or persons_pull(forge, subject.number, read.title)
    else:
        number = subject.number
        draft = Change(
            source="github",
            repository=forge.repository,
            subject=f"issue:{number}",
            title=read.title,
            issue=number,
        )
    only_if_idle = not isinstance(event, CommentCreated)
    return dispatch(services, sender, Start(draft, request, only_if_idle, read.images))


def start_answer(services: Services, forge: GitHubForge, event: Asked, typed: TypedCommand) -> Done:
    """Questions have a change of their own, so that none waits behind a fix or takes the place of one."""
    subject, sender = event.subject, sender_of(event)
    if done := already_done(services.store, None, sender.cause):
        return done
    occasion = _occasion(event)
    if not (typed.words or occasion.thread or isinstance(event, IssueOpened)):
        raise Refusal("Write the question after `/fixbox ask`.")
    own = [clean_markdown(event.body)] if isinstance(event, CommentCreated) else []
    read = read_request(
        forge, None if subject.author == forge.own_login else subject, sender.name, occasion, own
    )
    request = replace(
        read.request,
        kind="answer",
        instructions=typed.words,
        reads=f"refs/pull/{subject.number}/head" if subject.is_pull else None,
        threads=(occasion.thread,) if occasion.thread else (),
        numbered_threads=(),
    )
    draft = Change(
        source="github",
        repository=forge.repository,
        subject=f"{ASKING}{subject.number}",
        title=read.title or clean_plain(subject.title).text,
        asked_on=subject.number,
    )
    return dispatch(services, sender, Start(draft, request, images=read.images))


def _occasion(event: Asked, accepted: Sequence[Comment] = ()) -> Occasion:
    occasion = Occasion(event.subject.number, event.subject.is_pull, event.at)
    if not isinstance(event, CommentCreated):
        return occasion
    told_apart = [*([] if event.thread_id else [event.comment_id]), *(each.id for each in accepted)]
    return replace(occasion, thread=event.thread_id, review=event.review_id, told_apart=told_apart)


def _is_a_review(event: Asked) -> bool:
    return isinstance(event, CommentCreated) and bool(event.review_id) and not event.thread_id
