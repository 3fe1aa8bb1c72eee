"""A closed change whose pull request is open again."""

from dataclasses import replace

from pipeline.runs.change import Change
from pipeline.runs.states import State
from pipeline.runs.status import InReview
from pipeline.store.store import Store


def reopen(store: Store, change: Change) -> Change:
    """It stays closed if it was rejected a moment ago, or a newer change has its subject."""
    newest = store.changes.on_subject(change.subject, change.repository.name)
    with store.edit(change.id) as edit:
        if (
            newest
            and newest.id == change.id
            and edit.change.state == "closed"
            and not edit.change.closing_pull
        ):
            edit.save_change(replace(edit.change, state="open"))
            for run in edit.runs():
                if run.published_at and run.state is State.CLOSED and run.head == change.head:
                    edit.move(run, InReview())
        return edit.change
