"""The runs that the inbox's filters select, and their audit trail, as CSV or JSON. Sent a batch at a time."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from starlette.responses import Response, StreamingResponse

from dashboard.filters import asked_filters, selection_of
from dashboard.visit import Problem, Visit
from pipeline.runs.causes import cause_of
from pipeline.runs.change import Change
from pipeline.runs.identifiers import now
from pipeline.runs.run import Run
from pipeline.store.listing import audit_trails, list_runs, position

BATCH = 500
_RUN_COLUMNS = (
    *("id", "change", "repository", "title", "kind", "requested_by", "requested_at", "state", "reason"),
    *("cause", "verdict", "strength", "flags", "issue", "ticket", "pull_request", "branch", "commit"),
    *("digest", "approved_by", "published_at", "model", "input_tokens", "output_tokens", "cost_usd"),
)
_AUDIT_COLUMNS = ("at", "run", "change", "repository", "title", "state", "text")

Rows = Iterable[Sequence[object]]


def runs(visit: Visit) -> Response:
    batches = ([_run_row(*pair) for pair in batch] for batch in _selected(visit))
    return _download(visit, "runs", _RUN_COLUMNS, batches)


def audit(visit: Visit) -> Response:
    def entries(batch: list[tuple[Run, Change]]) -> Rows:
        trails = audit_trails(visit.services.store.database, [run.id for run, _ in batch])
        for run, change in batch:
            about = (run.id, change.id, change.repository.name, change.title)
            for entry in trails[run.id]:
                yield _iso(datetime.fromtimestamp(entry.at, UTC)), *about, entry.state, entry.text

    return _download(visit, "audit", _AUDIT_COLUMNS, map(entries, _selected(visit)))


def _selected(visit: Visit) -> Iterator[list[tuple[Run, Change]]]:
    """Oldest first. A bad filter is refused at once, before anything is sent."""
    selection, database = selection_of(visit, asked_filters(visit)), visit.services.store.database

    def batches() -> Iterator[list[tuple[Run, Change]]]:
        start = None
        while batch := list_runs(database, selection, BATCH, start, newer=True):
            yield batch
            start = position(batch[-1][0])

    return batches()


def _run_row(run: Run, change: Change) -> Sequence[object]:
    proof, pull = run.proof, change.pull or change.verified_pull
    approvals = (*run.approvals, *(each for each in change.approvals if each.digest == run.head))
    return (
        *(run.id, change.id, change.repository.name, change.title, run.request.kind, run.request.by),
        *(_iso(run.created_at), run.state, run.reason, cause_of(run)),
        *(proof and proof.verdict, proof and proof.strength, run.flag_names),
        *(change.issue, change.ticket and change.ticket.key, pull and pull.url, change.branch),
        *(run.tested_commit, run.digest, [f"{each.by} ({each.gate})" for each in approvals]),
        *(_iso(run.published_at), run.work.model),
        *(run.usage.input_tokens, run.usage.output_tokens, run.usage.cost_usd),
    )


def _iso(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat(timespec="seconds") if moment else None


def _download(visit: Visit, name: str, columns: Sequence[str], batches: Iterable[Rows]) -> Response:
    formats = {"csv": (_csv, "text/csv"), "json": (_json, "application/json")}
    if (suffix := visit.request.path_params["format"]) not in formats:
        raise Problem(404, "no_page")
    write, media_type = formats[suffix]
    headers = {"content-disposition": f'attachment; filename="fixbox-{name}-{now():%Y-%m-%d}.{suffix}"'}
    return StreamingResponse(write(columns, batches), headers=headers, media_type=media_type)


def _json(columns: Sequence[str], batches: Iterable[Rows]) -> Iterator[str]:
    yield "["
    separator = "\n"
    for rows in batches:
        if text := ",\n".join(json.dumps(dict(zip(columns, row, strict=True))) for row in rows):
            yield separator + text
            separator = ",\n"
    yield "\n]\n"


def _csv(columns: Sequence[str], batches: Iterable[Rows]) -> Iterator[str]:
    yield "\ufeff" + ",".join(columns) + "\r\n"  # without the mark, Excel misreads UTF-8
    for rows in batches:
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
        yield text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, list):
        value = "; ".join(value)
    if not isinstance(value, str):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    return ("'" if is_formula else "") + value.replace("\0", "\ufffd")
