"""What a pull request gets once for each finished run: replies in threads, a description, reviewers."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from pipeline.config.files import as_text
from pipeline.github import codeowners
from pipeline.github.client.errors import GitHubRefused, NotFound
from pipeline.github.client.records import is_login
from pipeline.github.description import brought_up_to_date
from pipeline.github.forge import GitHubForge
from pipeline.github.rendering import markdown
from pipeline.phases.kinds import kind_of
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.services import Services
from pipeline.store.jobs import Lease

FILES_LOOKED_AT = 3
AUTHORS_LOOKED_AT = 5


def follow_up(
    services: Services, lease: Lease, forge: GitHubForge, change: Change, run: Run, runs: list[Run]
) -> None:
    assert change.pull
    number, url, paths = change.pull.number, services.run_url(run.id), _changed_paths(forge, run)
    if not (run.question or run.taken_up_by or run.state is State.ANSWERED):
        _answer_threads(forge, number, run, paths, url)
    if run.state is State.IN_REVIEW and change.pull.ours:
        if run.branch_head:
            body = forge.api.pulls.get(number).body
            if (new := brought_up_to_date(body, change, runs, forge.mirror, url)) != body:
                forge.api.pulls.describe(number, new)
        if not kind_of(run).remakes_the_change:
            for names in _reviewers(forge, change, run, paths):
                if forge.api.pulls.request_reviewers(number, names):
                    break
    with services.store.edit(change.id, lease) as edit:
        edit.save(replace(edit.run(run.id), answered=True))


def _changed_paths(forge: GitHubForge, run: Run) -> list[str]:
    if not (run.published_at and run.head and run.commits):
        return []
    for commit in (run.commits.policy, run.head):
        forge.mirror.fetch(forge.remote(), commit)
    return list(forge.mirror.changed_entries(f"{run.head}^", run.head))


def _answer_threads(forge: GitHubForge, number: int, run: Run, paths: list[str], url: str | None) -> None:
    """Those that the request was about, and any other for which the fixer had an answer."""
    known = {thread.id: thread for thread in run.request.numbered_threads}
    replies = {id: run.work.replies.get(thread.number) for id, thread in known.items()}
    for id in dict.fromkeys(
        [*run.request.threads, *(id for id in replies if replies[id] and (run.published_at or not run.patch))]
    ):
        path = known[id].path if id in known else None
        body = markdown("thread_reply.md", run, url, reply=replies.get(id), path=path, touched=path in paths)
        with suppress(NotFound, GitHubRefused):  # the thread was deleted
            forge.api.pulls.ensure_reply(number, id, f"reply:{run.id}", body)


def _reviewers(forge: GitHubForge, change: Change, run: Run, paths: list[str]) -> Iterator[list[str]]:
    """Whom to ask; and for a new pull request, whom to ask next if GitHub accepts none of those."""
    assert run.commits
    commit, requesters = run.commits.policy, {name.lower() for name in change.requesters}

    def others(names: list[str]) -> list[str]:
        return [name for name in names if name.lower() not in requesters and " " not in name]

    text = next(filter(None, (forge.mirror.read(commit, path) for path in codeowners.LOCATIONS)), b"")
    asked = [run.request.by] if kind_of(run).answers_a_review else []
    yield others([*codeowners.reviewers(as_text(text), paths), *asked])
    if run.branch_head:
        return
    yield others([name.removeprefix("@") for name in forge.policy_at(commit).policy.reviewers])
    for files in (paths[:FILES_LOOKED_AT], [None]):
        authors = Counter(others([name for path in files for name in forge.api.recent_authors(commit, path)]))
        likeliest = (name for name, _ in authors.most_common(AUTHORS_LOOKED_AT) if is_login(name))
        yield next(([name] for name in likeliest if forge.can_write(name)), [])
