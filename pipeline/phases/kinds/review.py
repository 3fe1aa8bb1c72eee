"""The answer to a request for changes on a published patch."""

from pipeline.phases.kinds.kind import RunKind


class ReviewKind(RunKind):
    name = "review"
    answers_a_review = True
