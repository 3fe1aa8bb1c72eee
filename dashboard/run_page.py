"""A run's page, the parts of it that load later, and its downloads."""

import hashlib
from collections import Counter
from dataclasses import replace
from typing import Any, Literal

from starlette.responses import JSONResponse, Response

from dashboard import diffs
from dashboard.decisions import MAX_REQUEST_CHARACTERS, decided_elsewhere, offered
from dashboard.highlighting import highlighted
from dashboard.hunks import place_hunks
from dashboard.visit import Problem, Visit
from pipeline.gates.decisions import why_revision_comes_first
from pipeline.gates.merging import merge_gate
from pipeline.gates.wording import hunks_to_read
from pipeline.runs.change import Change
from pipeline.runs.evidence import FlagName, HunkStatus, Usage
from pipeline.runs.identifiers import new_id
from pipeline.runs.run import PHASES, Run
from pipeline.runs.states import HELD, WORKING, State
from pipeline.runs.status import OnHold
from pipeline.store.listing import audit_trails
from pipeline.store.records import change_record, run_record

TIMELINE_ENTRIES = 200
TIMELINE_CHARACTERS = 150_000
_DRAFTING = (State.QUEUED, State.PREPARING, State.AWAITING_PLAN, State.FIXING)


def page(visit: Visit) -> Response:
    # The run is read before its patch. If they ever differ, the digest is the older one and is refused.
    run, change = visit.run()
    store, github_url = visit.services.store, visit.services.settings.github.git_url
    siblings = store.runs.of_change(change.id)
    return visit.page(
        "run.html",
        run=run,
        change=change,
        version=_version(run, change),
        issue_url=change.issue and f"{github_url}/{change.repository.name}/issues/{change.issue}",
        working=run.state in WORKING,
        held=run.state in HELD,
        watch=run.state in {*WORKING, *HELD, State.IN_REVIEW},
        actions=offered(visit, run, change, siblings),
        view=new_id(),
        elsewhere=decided_elsewhere(visit, run, change),
        gate=merge_gate(change),
        revision=why_revision_comes_first(change, siblings),
        longest_request=MAX_REQUEST_CHARACTERS,
        diff=_diff(visit, run, 0),
        timeline=_timeline(visit, run, 0),
        phases=[(phase, run.seconds[phase]) for phase in PHASES if run.seconds.get(phase)],
        has_receipt=store.runs.attachment(run.id, "receipt") is not None,
        audit=audit_trails(store.database, [run.id])[run.id],
        siblings=siblings,
    )


def live(visit: Visit) -> Response:
    run, change = visit.run()
    timeline = _timeline(visit, run, visit.number("after"))
    html = visit.html("entries.html", run=run, timeline=timeline) if timeline["entries"] else ""
    position = {"after": timeline["after"], "more": timeline["more"]}
    return JSONResponse({"version": _version(run, change), "html": html, **position})


def timeline_part(visit: Visit) -> Response:
    run, change = visit.run()
    timeline = _timeline(visit, run, visit.number("after"))
    return visit.page("run_part.html", run=run, change=change, diff=None, timeline=timeline)


def diff_part(visit: Visit) -> Response:
    run, change = visit.run()
    diff = _diff(visit, run, visit.number("part"))
    if visit.query("digest") != (visit.run()[0].digest or ""):
        raise Problem(409, "changed", run=run.id)
    if diff is None:
        raise Problem(404, "no_page", run=run.id)
    return visit.page("run_part.html", run=run, change=change, diff=diff, timeline=None)


def patch_file(visit: Visit) -> Response:
    run, _ = visit.run()
    return _download(run, _patch(visit, run), "patch")


def receipt_file(visit: Visit) -> Response:
    run, _ = visit.run()
    return _download(run, visit.services.store.runs.attachment(run.id, "receipt"), "receipt.json")


def _download(run: Run, content: bytes | None, suffix: Literal["patch", "receipt.json"]) -> Response:
    if content is None:
        raise Problem(404, "no_page", run=run.id)
    headers = {"content-disposition": f'attachment; filename="fixbox-{run.id}.{suffix}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")


def _version(run: Run, change: Change) -> str:
    """Changes whenever the page would say something else, its timeline and running totals apart."""
    status = replace(run.status, shown_at={}) if isinstance(run.status, OnHold) else run.status
    facts = run_record(replace(run, status=status, shown=False, usage=Usage(), seconds={})) + change_record(
        change
    )
    return hashlib.sha256(facts.encode()).hexdigest()[:16]


def _patch(visit: Visit, run: Run) -> bytes | None:
    # Nothing has screened a fixer's draft for secrets.
    is_draft = run.patch is None or run.state in _DRAFTING
    if is_draft or FlagName.SECRET in run.flag_names:
        return None
    return visit.services.store.runs.attachment(run.id, "patch")


def _diff(visit: Visit, run: Run, part: int) -> dict[str, Any] | None:
    flagged = {flag.path for flag in run.flags}

    def is_flagged(file: diffs.File) -> bool:
        return file.path in flagged or (file.old_path or file.path) in flagged

    files = diffs.parse(_patch(visit, run) or b"")
    hunks = hunks_to_read(run.proof) if run.proof else []
    untested = Counter(hunk.path for hunk in hunks if hunk.status is HunkStatus.NOT_NEEDED)
    pieces = diffs.cut(files, lambda file: (not is_flagged(file), file.path not in untested))
    if not pieces or part > pieces[-1].part:
        return None
    remarks, parts = place_hunks(hunks, pieces)
    return {
        "part": part,
        "files": [piece for piece in pieces if not piece.continued],
        "added": sum(file.added for file in files),
        "removed": sum(file.removed for file in files),
        "flagged": is_flagged,
        "untested": untested,
        "hunks": remarks,
        "part_of_hunk": parts,
        "pieces": [(each, highlighted(each.file.path, each.lines)) for each in pieces if each.part == part],
        "parts": pieces[-1].part + 1,
        "lines_left": sum(len(piece.lines) for piece in pieces if piece.part > part),
    }


def _timeline(visit: Visit, run: Run, after: int) -> dict[str, Any]:
    found = visit.services.store.runs.timeline(run.id, after=after, limit=TIMELINE_ENTRIES + 1)
    entries, characters = [], 0
    for entry in found[:TIMELINE_ENTRIES]:
        entries.append(entry)
        if (characters := characters + len(entry.text)) > TIMELINE_CHARACTERS:
            break
    return {"entries": entries, "after": entries[-1].id if entries else after, "more": entries != found}
