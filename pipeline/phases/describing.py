"""The words that go out with a patch: its title and its commit message."""

import textwrap

from pipeline.phases.active_run import ActiveRun
from pipeline.phases.kinds import kind_of
from pipeline.untrusted.outgoing import inert_line
from templates import render


def title(active: ActiveRun, words: str | None = None) -> str:
    change, pattern = active.change, active.policy.commit_format
    key = change.ticket.key if change.ticket else ""
    line = inert_line(words or ("Fix the reported problem" if change.confidential else change.title))
    if key and "{ticket}" not in pattern:
        line = f"{key} {line}"
    return pattern.format(title=line, change=change.id, ticket=key).strip()


def summary(active: ActiveRun) -> str:
    """The fixer's account, as it may be shown on the forge. Still untrusted."""
    return "" if active.change.confidential else active.run.work.summary


def commit_message(active: ActiveRun) -> str:
    run = active.run
    words, body = kind_of(run).commit_words(active, summary(active))
    # Made inert after wrapping, since a new line could start with what a bot takes for a command.
    paragraphs = (textwrap.wrap(part, 72, break_long_words=False) for part in body.split("\n"))
    lines = [inert_line(line) for lines in paragraphs for line in lines or [""]]
    return render("commit.txt", title=title(active, words), body="\n".join(lines[:40]).strip(), run=run)
