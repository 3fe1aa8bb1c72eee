"""A run's page, the parts of it that load later, and its downloads."""

import hashlib
from dataclasses import replace
from typing import Any, Literal

from starlette.responses import JSONResponse, Response

from dashboard.decisions import MAX_REQUEST_CHARACTERS, decided_elsewhere, offered
from dashboard.patches import approval_covers_more, has_patch, own_patch
from dashboard.review import DiffView, open_review
from dashboard.visit import Problem, Visit
from pipeline.gates.decisions import why_revision_comes_first
from pipeline.gates.merging import dismissible, merge_gate
from pipeline.runs.causes import cause_of
from pipeline.runs.change import Change
from pipeline.runs.evidence import Usage
from pipeline.runs.identifiers import new_id
from pipeline.runs.run import PHASES, Run, last_request
from pipeline.runs.states import HELD, WORKING, State
from pipeline.runs.status import OnHold
from pipeline.store.listing import audit_trails
from pipeline.store.records import change_record, run_record

TIMELINE_ENTRIES = 200
TIMELINE_CHARACTERS = 150_000
VIEW_SECONDS = 365 * 86_400


def page(visit: Visit) -> Response:
    # The run is read before its patch. If they ever differ, the digest is the older one and is refused.
    run, change = visit.run()
    store, github_url = visit.services.store, visit.services.settings.github.git_url
    siblings, review = store.runs.of_change(change.id), _review(visit, run, change)
    actions = offered(visit, run, change, siblings)
    # A button stands only beside all that it approves.
    covered = "whole" if approval_covers_more(run, change) else "own"
    unseen = "approve" in actions and review.patch.scope != covered
    response = visit.page(
        "run.html",
        run=run,
        change=change,
        version=_version(run, change),
        home=f"{github_url}/{change.repository.name}" if change.repository.forge == "github" else None,
        working=run.state in WORKING,
        held=run.state in HELD,
        watch=run.state in {*WORKING, *HELD, State.IN_REVIEW},
        cause=cause_of(run),
        actions=[action for action in actions if not (unseen and action == "approve")],
        unseen=unseen,
        covered=covered,
        may_comment="request_changes" in actions,
        view=new_id(),
        elsewhere=decided_elsewhere(visit, run, change),
        gate=merge_gate(change),
        dismissible=dismissible(change),
        latest=last_request(siblings),
        revision=why_revision_comes_first(change, siblings),
        longest_request=MAX_REQUEST_CHARACTERS,
        review=review,
        timeline=_timeline(visit, run, 0),
        phases=[(phase, run.seconds[phase]) for phase in PHASES if run.seconds.get(phase)],
        has_receipt=store.runs.attachment(run.id, "receipt") is not None,
        audit=audit_trails(store.database, [run.id])[run.id],
        siblings=siblings,
        comparable=[each.id for each in siblings if has_patch(each)],
    )
    if visit.query("view"):
        visit.set_cookie(response, "view", "split" if review.split else "unified", VIEW_SECONDS)
    return response


def live(visit: Visit) -> Response:
    run, change = visit.run()
    timeline = _timeline(visit, run, visit.number("after"))
    html = visit.html("entries.html", run=run, timeline=timeline) if timeline["entries"] else ""
    position = {"after": timeline["after"], "more": timeline["more"]}
    return JSONResponse({"version": _version(run, change), "html": html, **position})


def timeline_part(visit: Visit) -> Response:
    run, change = visit.run()
    timeline = _timeline(visit, run, visit.number("after"))
    return visit.page("run_part.html", run=run, change=change, timeline=timeline)


def diff_part(visit: Visit) -> Response:
    """One part of one file, for the page to take in. A person who opens it gets the run's page."""
    run, change = visit.run()
    if not visit.is_fetch:
        return visit.redirect(f"/runs/{run.id}?{visit.request.url.query}#diff")
    review = _review(visit, run, change)
    if (file := next((each for each in review.files if each.number == visit.number("file")), None)) is None:
        raise Problem(404, "no_page", run=run.id)
    file.shown &= {visit.number("part")}
    actions = offered(visit, run, change, visit.services.store.runs.of_change(change.id))
    values = {"may_comment": "request_changes" in actions, "longest_request": MAX_REQUEST_CHARACTERS}
    # Its links are followed from the run's page, which lies one folder higher.
    review.here = f"./{run.id}"
    return visit.page("run_file.html", review=review, each=file, **values)


def patch_file(visit: Visit) -> Response:
    run, _ = visit.run()
    return _download(run, own_patch(visit, run), "patch")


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


def _review(visit: Visit, run: Run, change: Change) -> DiffView:
    review = open_review(
        visit, run, change, visit.number("file"), visit.number("context"), visit.number("part")
    )
    # Checked after the patch is read, so that parts of two patches are never mixed.
    if "digest" in visit.request.query_params and visit.query("digest") != (visit.run()[0].digest or ""):
        raise Problem(409, "changed", run=run.id)
    return review


def _timeline(visit: Visit, run: Run, after: int) -> dict[str, Any]:
    found = visit.services.store.runs.timeline(run.id, after=after, limit=TIMELINE_ENTRIES + 1)
    entries, characters = [], 0
    for entry in found[:TIMELINE_ENTRIES]:
        entries.append(entry)
        if (characters := characters + len(entry.text)) > TIMELINE_CHARACTERS:
            break
    return {"entries": entries, "after": entries[-1].id if entries else after, "more": entries != found}
