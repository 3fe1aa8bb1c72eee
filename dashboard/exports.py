"""The runs that the inbox's filters select, and their audit trail, as CSV or JSON. Sent a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from starlette.responses import Response, StreamingResponse

from dashboard.filters import asked_filters, selection_of
from dashboard.visit import Problem, Visit
from pipeline.gates.merging import merge_gate
from pipeline.runs.causes import cause_of
from pipeline.runs.change import Change
from pipeline.runs.identifiers import now
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.store.audit import AuditFilter
from pipeline.store.listing import list_runs, position
from pipeline.untrusted.tables import Rows, csv_table, json_table

BATCH = 500
_RUN_COLUMNS = (
    *("id", "change", "repository", "title", "kind", "requested_by", "requested_at", "state", "reason"),
    *("cause", "verdict", "strength", "flags", "issue", "ticket", "pull_request", "branch", "commit"),
    *("digest", "approved_by", "published_at", "model", "input_tokens", "output_tokens", "cost_usd"),
)
_AUDIT_COLUMNS = (
    "at",
    "run",
    "change",
    "repository",
    "title",
    "state",
    "text",
    "id",
    "action",
    "actor",
    "via",
    "account",
    "hash",
)


def runs(visit: Visit) -> Response:
    batches = ([_run_row(*pair) for pair in batch] for batch in _selected(visit))
    return _download(visit, "runs", _RUN_COLUMNS, batches)


def audit(visit: Visit) -> Response:
    def entries(batch: list[tuple[Run, Change]]) -> Rows:
        titles = {run.id: change.title for run, change in batch}
        for records in visit.services.store.audit.batches(AuditFilter(runs=list(titles))):
            for record in records:
                yield [titles[record["run"]] if name == "title" else record[name] for name in _AUDIT_COLUMNS]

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
    approved_by = [f"{each.by} ({each.gate})" for each in approvals]
    if run.state in (State.IN_REVIEW, State.MERGED) and (gate := merge_gate(change)):
        approved_by = list(dict.fromkeys([*approved_by, *(f"{name} (merge)" for name in gate.approvers)]))
    return (
        *(run.id, change.id, change.repository.name, change.title, run.request.kind, run.request.by),
        *(_iso(run.created_at), run.state, run.reason, cause_of(run)),
        *(proof and proof.verdict, proof and proof.strength, run.flag_names),
        *(change.issue, change.ticket and change.ticket.key, pull and pull.url, change.branch),
        *(run.tested_commit, run.digest, approved_by),
        *(_iso(run.published_at), run.work.model),
        *(run.usage.input_tokens, run.usage.output_tokens, run.usage.cost_usd),
    )


def _iso(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat(timespec="seconds") if moment else None


def _download(visit: Visit, name: str, columns: Sequence[str], batches: Iterable[Rows]) -> Response:
    formats = {"csv": (csv_table, "text/csv"), "json": (json_table, "application/json")}
    if (suffix := visit.request.path_params["format"]) not in formats:
        raise Problem(404, "no_page")
    write, media_type = formats[suffix]
    headers = {"content-disposition": f'attachment; filename="fixbox-{name}-{now():%Y-%m-%d}.{suffix}"'}
    return StreamingResponse(write(columns, batches), headers=headers, media_type=media_type)
