"""The words that go out with a patch: its title and its commit message."""

import textwrap

from pipeline.phases.active_run import ActiveRun
from pipeline.untrusted.outgoing import clip, inert_line
from templates import render

_FOLLOW_UPS = {"review": "Address the review", "repair": "Repair the build", "fix": "Follow up"}


def title(active: ActiveRun, words: str | None = None) -> str:
    change, pattern = active.change, active.policy.commit_format
    key = change.ticket.key if change.ticket else ""
    line = inert_line(words or ("Fix the reported problem" if change.confidential else change.title))
    if key and "{ticket}" not in pattern:
        line = f"{key} {line}"
    return pattern.format(title=line, change=change.id, ticket=key).strip()


def summary(active: ActiveRun) -> str:
    """The fixer's account, as it may be shown on the forge. Still untrusted."""
    return "" if active.change.confidential else active.run.summary


def story_so_far(active: ActiveRun) -> str:
    runs = active.services.store.runs.of_change(active.change.id)
    told = (run.summary for run in runs if run.published_at and run.request.kind != "rebase")
    return "\n\n".join(dict.fromkeys(told))


def commit_message(active: ActiveRun) -> str:
    run, change = active.run, active.change
    words, body = None, summary(active)
    if run.request.kind == "rebase":
        words = f"Merge {change.target}" if change.shared else None
        if change.shared and not run.fixer:
            body = ""
        elif run.fixer and not change.shared and not change.confidential:
            body = f"{story_so_far(active)}\n\n{body}"  # the commits that told it are being replaced
    elif run.pull_head:
        asked = run.request.instructions.split("\n") if run.request.kind == "fix" else []
        first_line = next((line for line in asked if line.strip() and not line.startswith((">", "```"))), "")
        if change.confidential and not run.request.on_pull:
            first_line = ""
        words = clip(first_line, 70) or _FOLLOW_UPS[run.request.kind]
    # Made inert after wrapping, since a new line could start with what a bot takes for a command.
    paragraphs = (textwrap.wrap(part, 72, break_long_words=False) for part in body.split("\n"))
    lines = [inert_line(line) for lines in paragraphs for line in lines or [""]]
    return render("commit.txt", title=title(active, words), body="\n".join(lines[:40]).strip(), run=run)
