"""The answer to a request for changes on a published patch."""

from pipeline.phases.kinds.kind import RunKind


class ReviewKind(RunKind):
    name = "review"
    commit_title = "Address the review"
    answers_a_review = True
