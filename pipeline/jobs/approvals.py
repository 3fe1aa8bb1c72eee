"""Putting a pull request's reviews, and who merged it, into the audit trail."""

from dataclasses import replace

from pipeline.gates.merging import merge_gate
from pipeline.ports import PullState
from pipeline.runs.reviews import Reviews
from pipeline.runs.run import Run, last_request
from pipeline.runs.states import State
from pipeline.store.acting import review_in_words
from pipeline.store.audit import Action
from pipeline.store.editing import Edit


def store_reviews(edit: Edit, reviews: Reviews | None) -> None:
    known = edit.change.reviews
    if reviews is None or reviews == known:
        return
    edit.save_change(replace(edit.change, reviews=reviews))
    edit.via = edit.change.repository.forge
    for review in reviews.opinions:
        if known is None or review not in known.opinions:
            action, text, actor = review_in_words(review)
            if review.by in reviews.outsiders:
                action, text = Action.NOTE, f"{text} It does not count, for want of write access."
            edit.audit(_under_review(edit), action, text, actor)


def record_merge(edit: Edit, pull: PullState, reviews: Reviews | None) -> None:
    """For a merge that was made on the forge. `reviews` are None if they could not be read."""
    store_reviews(edit, reviews)
    gate = merge_gate(edit.change) if reviews else None
    if gate is None:
        approval = "Fixbox could not read its reviews"
    else:
        approval = f"approved by {', '.join(gate.approvers) or 'nobody whose approval counts'}"
        approval += "" if gate.passed else ", without passing the merge gate"
    edit.via = edit.change.repository.forge
    said = f"{pull.merged_by or 'Someone'} merged {pull.head}; {approval}."
    edit.audit(_under_review(edit), Action.MERGE, said, pull.merged_by)


def _under_review(edit: Edit) -> Run:
    runs = edit.runs()
    return next((run for run in runs if run.state is State.IN_REVIEW), None) or last_request(runs)
