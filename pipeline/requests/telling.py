"""Sending each notice once on each channel."""

from collections.abc import Callable
from dataclasses import replace

from pipeline.gates.notices import Notice, notice_of
from pipeline.runs.change import Change
from pipeline.runs.identifiers import now
from pipeline.runs.run import Run
from pipeline.store.jobs import Lease
from pipeline.store.store import Store


def tell(
    store: Store,
    lease: Lease,
    change: Change,
    runs: list[Run],
    channel: str,
    send: Callable[[Run, Notice], None],
) -> None:
    """A worker can die between `send` and the record of it, so `send` should find its own earlier work."""
    for run in [] if change.attended else runs:
        notice = notice_of(run, change, now())
        if notice is None or (mark := f"{channel}:{notice.key}") in (run.told or ()):
            continue
        with store.edit(change.id, lease):
            pass  # a worker that has lost its lease must not write beside its successor
        send(run, notice)
        with store.edit(change.id, lease) as edit:
            stored = edit.run(run.id)
            edit.save(replace(stored, told=(*(stored.told or ()), mark)))
