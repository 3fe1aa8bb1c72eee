"""The words that go out with a patch: its title and its commit message, never the request's own."""

import re
import textwrap
from pathlib import PurePosixPath

from pipeline.git.history import changed_functions, recent_subjects
from pipeline.phases.active_run import ActiveRun
from pipeline.phases.commit_style import after_fix, bare, in_style
from pipeline.phases.kinds import kind_of
from pipeline.runs.evidence import HunkStatus
from pipeline.untrusted.outgoing import inert_line
from templates import render

_VERBS = {"added": "Add", "deleted": "Remove"}


def title(active: ActiveRun, tree: str) -> str:
    change, pattern = active.change, active.policy.commit_format
    key = change.ticket.key if change.ticket else ""
    unplaced = "" if "{ticket}" in pattern else key
    history = recent_subjects(active.mirror, active.commits.policy)
    paths = _paths(active, tree)
    subject = " ".join((_fixers_subject(active) or _read_off_the_patch(active, tree, paths)).split())
    if pattern.startswith("{title}"):
        line = in_style(subject, history, path=next(iter(paths), ""), ticket=unplaced)
    else:
        subject = after_fix(subject) if pattern.lower().startswith("fix") else subject
        line = f"{unplaced} {bare(subject, history)}".strip()
    return pattern.format(title=inert_line(line), change=change.id, ticket=key).strip()


def _fixers_subject(active: ActiveRun) -> str:
    subject, asked = kind_of(active.run).subject(active), active.run.request.instructions
    copied = _letters(subject) in (_letters(active.change.title), _letters(asked))
    return "" if copied or active.change.confidential else subject


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()


def _paths(active: ActiveRun, tree: str) -> list[str]:
    """The source that the proof looked at, what the tests need first; or else every changed file."""
    hunks = active.run.proof.hunks if active.run.proof else ()
    source = sorted(hunks, key=lambda hunk: hunk.status is not HunkStatus.NEEDED)
    return list(
        dict.fromkeys(hunk.path for hunk in source) or active.mirror.changed_entries(active.base, tree)
    )


def _read_off_the_patch(active: ActiveRun, tree: str, paths: list[str]) -> str:
    if not paths:
        return f"Merge {active.change.target}"
    fixes = bool(active.run.proof and active.run.proof.fixed)
    statuses = {each.status for each in active.mirror.changes(active.base, tree) if each.path in paths}
    verb = (len(statuses) == 1 and _VERBS.get(statuses.pop())) or ("Fix" if fixes else "Update")
    first, *others = (PurePosixPath(path).name for path in paths)
    if others:
        return f"{verb} {first} and " + (f"{len(others)} other files" if others[1:] else others[0])
    functions = changed_functions(active.mirror, active.base, tree, paths[0])
    return f"{verb} {' and '.join(functions)} in {first}" if 0 < len(functions) <= 2 else f"{verb} {first}"


def commit_message(active: ActiveRun, tree: str) -> str:
    run, forge, kind = active.run, active.forge, kind_of(active.run)
    body = "" if active.change.confidential else kind.commit_body(active)
    # Made inert after wrapping, since a new line could start with what a bot takes for a command.
    paragraphs = (textwrap.wrap(part, 72, break_long_words=False) for part in body.split("\n"))
    lines = [inert_line(line) for lines in paragraphs for line in lines or [""]]
    author = forge.author()
    credited = filter(None, map(forge.identity_of, kind.requesters(active)))
    return render(
        "commit.txt",
        title=inert_line(kind.own_title(active)) or title(active, tree),
        body="\n".join(lines[:40]).strip(),
        run=run,
        credited=[each for each in credited if each != author],
        signed_off_by=author if active.policy.sign_off else None,
    )
