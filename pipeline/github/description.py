"""A pull request's description. Fixbox's parts stand between markers, to follow later commits."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pipeline.config.files import as_text
from pipeline.git.mirror import Mirror
from pipeline.github.privacy import without_fixers_words
from pipeline.github.pull_template import compose
from pipeline.github.rendering import markdown
from pipeline.github.traces import hidden
from pipeline.phases.kinds import kind_of
from pipeline.ports import Proposal
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.status import InReview
from pipeline.runs.trace import pack, trace_of
from pipeline.untrusted.triggers import BREAK

TEMPLATE_PATHS = tuple(f"{folder}pull_request_template.md" for folder in (".github/", "", "docs/"))
TEMPLATE_LIMIT = 15_000
COMMITS_TOLD = 5
"""The first, and the latest others."""
_LATER = "[fixbox-later]: #"


def describe(proposal: Proposal, mirror: Mirror) -> str:
    run, change = proposal.run, proposal.change
    assert run.commits
    parts = {name: _marked(name, text) for name, text in _parts(change, [run], mirror, proposal.url).items()}
    shown = without_fixers_words(run) if change.confidential else run
    for name in ("link", "footer"):
        parts[name] = markdown(f"pull_{name}.md", shown, proposal.url, change=change)
    assert run.commit
    published = replace(run, status=InReview(), commit=replace(run.commit, published_at=run.commit.made_at))
    trace = hidden(pack([trace_of(change, [published])]))
    return f"{trace}\n\n{compose(parts, _template(mirror, run.commits.policy))}"


def brought_up_to_date(
    body: str, change: Change, runs: Sequence[Run], mirror: Mirror, url: str | None
) -> str:
    """Whatever people have written outside the markers stays as it is."""
    published = [run for run in runs if run.published_at]
    known = published
    # What was written of recovered commits cannot be written again, so it stays until a rebase outdates it.
    lost = max((index for index, run in enumerate(published) if run.recovered), default=None)
    kept = set() if lost is None else {"change", "verdict", "proof"}
    if lost is not None:
        known = published[lost + 1 :]
        if any(kind_of(run).remakes_the_change for run in known):
            kept = {"change"}
    for name, text in (_parts(change, known, mirror, url, follows=len(kept) > 1) if known else {}).items():
        if old := re.search(rf"\[fixbox-{name}\]: #((?s:.*?))\[fixbox-end\]: #", body):
            earlier = f"{old[1].partition(_LATER)[0].strip()}\n\n{_LATER}\n\n" if name in kept else ""
            body = body[: old.start()] + _marked(name, text, earlier) + body[old.end() :]
    return body


def _marked(name: str, text: str, earlier: str = "") -> str:
    """The markers are link definitions, which GitHub does not show. A code block could hold a forged one."""
    text = text.replace("[fixbox-", f"[{BREAK}fixbox-").replace("fixbox:trace:", f"fixbox:{BREAK}trace:")
    return f"[fixbox-{name}]: #\n\n{earlier}{text}\n\n[fixbox-end]: #"


def _parts(
    change: Change, published: list[Run], mirror: Mirror, url: str | None, *, follows: bool = False
) -> dict[str, str]:
    latest = published[-1]
    assert latest.commits and latest.head
    # A rebase proves the whole change again, so the proofs before it are of commits that are gone.
    start = max((index for index, run in enumerate(published) if kind_of(run).remakes_the_change), default=0)
    proved, written = published[start:], [run for run in published if not kind_of(run).remakes_the_change]

    def each_commit(template: str) -> str:
        if not (proved[1:] or follows):
            return markdown(template, latest, url)
        return "\n\n".join(
            f"**Commit {run.head}**\n\n{markdown(template, run, url)}" for run in _some(proved)
        )

    files = mirror.changes(latest.commits.fork_point, latest.head)
    accounts = [] if change.confidential else _some(written)
    untold = len(written) - len(_some(written))
    return {
        "verdict": each_commit("pull_verdict.md"),
        "change": markdown(
            "pull_change.md", latest, url, change=change, accounts=accounts, untold=untold, files=files
        ),
        "proof": each_commit("pull_proof.md"),
    }


def _some(runs: list[Run]) -> list[Run]:
    return [*runs[:1], *runs[1:][-(COMMITS_TOLD - 1) :]]


def _template(mirror: Mirror, commit: str) -> str:
    paths = {path.lower(): path for path in mirror.files(commit)}
    found = next((paths[path] for path in TEMPLATE_PATHS if path in paths), None)
    text = (mirror.read(commit, found) or b"") if found else b""
    return as_text(text).encode()[:TEMPLATE_LIMIT].decode(errors="ignore")
