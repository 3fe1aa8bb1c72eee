"""Changes, runs and timeline entries, to and from their rows."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError, to_jsonable_python
from sqlalchemy import Row

from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.states import State

AttachmentName = Literal[
    "patch", "setup_patch", "weak_patch", "checkpoint", "receipt", "comments", "screenshots"
]
EntryKind = Literal["state", "audit", "progress", "thought", "command", "output"]

_RUN, _CHANGE = TypeAdapter(Run), TypeAdapter(Change)


@dataclass(frozen=True)
class Entry:
    id: int
    at: float
    kind: EntryKind
    text: str
    state: State | None = None
    """For a move, the new state. The text is then its reason, if it has one."""


# Unknown fields are passed over, so that a worker can read what a newer one wrote during an upgrade.
def read_run(record: str) -> Run:
    return _RUN.validate_json(record, extra="ignore")


def read_change(record: str) -> Change:
    return _CHANGE.validate_json(record, extra="ignore")


def read_entry(row: Row[Any]) -> Entry:
    return Entry(row.id, row.at, row.kind, row.text, row.state and State(row.state))


def run_record(run: Run) -> str:
    return _as_json(_RUN, run)


def change_record(change: Change) -> str:
    return _as_json(_CHANGE, change)


def _as_json(adapter: TypeAdapter[Any], record: Run | Change) -> str:
    try:
        return adapter.dump_json(record).decode()
    except PydanticSerializationError:  # half a surrogate pair, as from a path that is not UTF-8
        text = json.dumps(adapter.dump_python(record), ensure_ascii=False, default=to_jsonable_python)
        return text.encode(errors="replace").decode()
