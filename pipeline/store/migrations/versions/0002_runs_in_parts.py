"""A run's fields are grouped into parts, and facts that were kept as sentences become fields.

It works on plain JSON, so that it goes on working however the classes change.
"""

import hashlib
import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Json = dict[str, Any]
_BATCH = 500
_WORKING = ("preparing", "fixing", "proving")
_HELD = ("awaiting_plan", "awaiting_publish")
_OTHER = ("queued", "in_review", "superseded", "merged", "closed", "no_change", "failed", "cancelled")


def upgrade() -> None:
    # Under a new name, so that a worker of the older release fails loudly and misreads nothing.
    op.execute("ALTER TABLE runs RENAME COLUMN data TO record")
    _regroup_runs(op.get_bind())
    op.add_column("timeline", sa.Column("state", sa.Text()))
    names = " ".join(f"WHEN text LIKE '{name}%' THEN '{name}'" for name in (*_WORKING, *_HELD, *_OTHER))
    op.execute(f"UPDATE timeline SET state = CASE {names} END WHERE kind = 'state'")
    op.execute("UPDATE timeline SET text = substr(text, length(state) + 3) WHERE state IS NOT NULL")
    # The merge gate is now shown from stored reviews, which the report job fetches.
    op.execute(
        "INSERT INTO jobs (kind, subject, repository, due_at) "
        "SELECT 'report', id, repository, updated_at FROM changes "
        "WHERE state = 'open' AND pull IS NOT NULL AND subject NOT LIKE 'cli:%' "
        "AND id IN (SELECT change FROM runs WHERE state = 'in_review') ON CONFLICT DO NOTHING"
    )


def _regroup_runs(connection: sa.Connection) -> None:
    reading = sa.text('SELECT id, "trigger", record FROM runs WHERE id > :after ORDER BY id LIMIT :batch')
    after = ""
    while rows := connection.execute(reading, {"after": after, "batch": _BATCH}).all():
        records = []
        for id, trigger, record in rows:
            old = json.loads(record)
            _place_flags(connection, old)
            revises = _revised(connection, old) if trigger.startswith("changes:") else None
            records.append({"id": id, "record": json.dumps(_regrouped(old, revises))})
        connection.execute(sa.text("UPDATE runs SET record = :record WHERE id = :id"), records)
        after = rows[-1].id


def _revised(connection: sa.Connection, run: Json) -> str | None:
    """The held run that a request for changes closed as it started this one."""
    finding = sa.text(
        "SELECT earlier.id FROM runs earlier JOIN timeline ON timeline.run = earlier.id "
        "JOIN runs later ON later.change = earlier.change "
        "WHERE later.id = :id AND timeline.kind = 'state' AND timeline.text = :closing "
        "AND timeline.at BETWEEN later.created_at - 5 AND later.created_at ORDER BY timeline.at DESC LIMIT 1"
    )
    closing = f"closed: {run['request']['by']} asked for a new run in its place."
    found: str | None = connection.scalar(finding, {"id": run["id"], "closing": closing})
    return found


def _place_flags(connection: sa.Connection, run: Json) -> None:
    """A flag's file was named only in its sentence."""
    if not (flags := [*run["patch_flags"], *(run["proof"] or {}).get("flags", ())]):
        return
    reading = sa.text("SELECT content FROM attachments WHERE run = :id AND name = 'patch'")
    patch = bytes(connection.scalar(reading, {"id": run["id"]}) or b"").decode(errors="replace")
    paths = re.findall(r"^diff --git a/.+ b/(.+)$", patch, re.MULTILINE)
    for flag in flags:
        flag["path"] = max((path for path in paths if path in flag["detail"]), key=len, default=None)


def _regrouped(old: Json, revises: str | None) -> Json:
    def pick(*names: str, **renamed: str) -> Json:
        return {new: old[name] for new, name in (*zip(names, names, strict=True), *renamed.items())}

    dropped = [item.partition(": ") for item in old["request"]["dropped"]]
    run = pick("id", "change", "created_at", "plan", "proof", "approvals", "decided_by", "answered")
    run |= pick("usage", "seconds")
    run["request"] = old["request"] | {
        "dropped": [{"kind": kind, "content": content} for kind, _, content in dropped],
        "revises": revises,
    }
    run["status"] = pick("state", "reason", *_status_fields(old["state"]))
    run["brief"] = pick("must_fix", "conflicts", "reproduced", text="briefing")
    run["work"] = pick("fixer", "model", "attempt", "summary", "rejected")
    run["shown"] = bool(old["shown_at"])
    if old["base"]:
        run["commits"] = pick("base", "fork_point", policy="policy_commit", branch_head="pull_head")
    if old["sandbox"]:
        run["sandbox"] = pick("image", backend="sandbox")
    if old["head"]:
        run["commit"] = pick("published_at", sha="head", made_at="committed_at")
    plan_digest = old["plan"] is not None and hashlib.sha256(old["plan"].encode()).hexdigest()
    if old["digest"] and old["digest"] != plan_digest:
        run["patch"] = pick("digest", "accepted", flags="patch_flags")
    elif old["rejected"]:  # those flags were the previous attempt's
        old["rejected"]["flags"] += old["patch_flags"]
    return run


def _status_fields(state: str) -> tuple[str, ...]:
    if state in _HELD:
        return "expires_at", "holds", "shown_at"
    return {
        "queued": ("not_before",),
        "no_change": ("question", "offered"),
        "failed": ("misconfigured",),
    }.get(state, ())
