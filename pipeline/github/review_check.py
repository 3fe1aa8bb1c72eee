"""The `fixbox/review` check: a pull request's reviews going in, and the merge gate coming out."""

from typing import TYPE_CHECKING

from pipeline.gates.merging import MergeGate
from pipeline.github.client.records import Conclusion
from pipeline.runs.change import Change
from pipeline.runs.reviews import OPERATOR, MergeRules, Opinion, Reviews
from pipeline.untrusted.outgoing import inert_line
from templates import render

if TYPE_CHECKING:  # slow to import
    from pipeline.github.client.repository import RepositoryClient

REVIEW_CHECK = "fixbox/review"


def read_reviews(api: "RepositoryClient", change: Change, head: str, rules: MergeRules) -> Reviews:
    assert change.pull
    read = {approval.review: approval.digest for approval in change.approvals if approval.review}
    opinions = tuple(
        Opinion(
            by=review.author,
            says=review.state,
            head=read.get(review.id, review.commit),
            at=review.submitted_at,
        )
        for review in api.pulls.reviews(change.pull.number)
        if review.state != "commented" and not review.is_bot
    )
    people = {each.by for each in (*opinions, *change.objections)}
    people |= {each.by for each in change.approvals if not each.review}
    outsiders = tuple(person for person in sorted(people - {OPERATOR}) if not api.can_write(person))
    return Reviews(head=head, rules=rules, opinions=opinions, outsiders=outsiders)


def show_gate(
    api: "RepositoryClient", head: str, gate: MergeGate, *, otherwise: Conclusion | None = None
) -> None:
    api.checks.ensure(
        REVIEW_CHECK,
        head,
        conclusion="success" if gate.passed else otherwise,
        title=gate.summary,
        summary=render("github/review_check.md", gate=gate, line=inert_line),
    )
