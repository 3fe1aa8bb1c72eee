from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from pipeline.config.policy import Gates
from pipeline.gates.merging import merge_gate, ready_to_merge, why_not_theirs_to_approve
from pipeline.runs.change import PullLink
from pipeline.runs.reviews import OPERATOR, Approval, MergeRules, Opinion, Reviews
from tests.records import a_change, a_run

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
CHANGE = a_change(requesters=("Maintainer",), head="rebased", same_heads=("first",))


def said(by="reviewer", says="approved", head="rebased", minute=0):
    return Opinion(by=by, says=says, head=head, at=NOON + timedelta(minutes=minute))


def approval(by="reviewer", minute=0, review=None):
    return Approval(gate="merge", by=by, digest="rebased", review=review, at=NOON + timedelta(minutes=minute))


def reviewed(*opinions, head="rebased", change=CHANGE, **gates):
    rules = MergeRules.of(Gates(**gates))
    return replace(
        change, reviews=Reviews(head=head, rules=rules, opinions=opinions, outsiders=("stranger",))
    )


def passes(*opinions, **facts):
    return merge_gate(reviewed(*opinions, **facts)).passed


@pytest.mark.parametrize(
    ("opinions", "passed"),
    [
        ([], False),
        ([said()], True),
        ([said(head="first")], True),
        ([said(head="other")], False),
        ([said(head=None)], False),
        ([said("stranger")], False),
        ([said("maintainer")], False),
        ([said(says="dismissed", minute=1), said()], False),
        ([said(says="changes_requested"), said(minute=1)], True),
        ([said(), said("colleague", "changes_requested", head="other")], False),
        ([said(), said("stranger", "changes_requested")], True),
    ],
)
def test_whose_opinion_counts(opinions, passed):
    assert passes(*opinions) is passed


def test_a_persons_push_voids_what_a_rebase_had_kept():
    assert not passes(said(head="first"), head="pushed")


def test_one_person_counts_once():
    assert not passes(said(), said(minute=1), approvals=2)


def test_the_operator_can_allow_the_requester():
    assert passes(said("maintainer"), requester_may_approve=True)


def test_a_new_target_voids_earlier_approvals():
    retargeted = replace(CHANGE, retargeted_at=NOON)
    assert not passes(said(), change=retargeted) and passes(said(minute=1), change=retargeted)


def test_a_gate_whose_reviews_were_never_read_is_unknown_and_merges_nothing():
    change = replace(CHANGE, approvals=(approval(),))
    assert merge_gate(change) is None and not ready_to_merge(change, [a_run("in_review")])


@pytest.mark.parametrize(
    ("approvals", "objections", "passed"),
    [
        ([approval()], [], True),
        ([approval(review=1)], [], False),  # the forge lists that review no longer
        ([approval()], [said("colleague", "changes_requested")], False),
        ([approval()], [said("colleague", "changes_requested", head="older")], False),
        ([approval(), approval("colleague", 1)], [said("colleague", "changes_requested")], True),
        ([approval(), approval("colleague", -1)], [said("colleague", "changes_requested")], False),
        ([approval()], [said(OPERATOR, "changes_requested")], False),
        ([approval()], [said(OPERATOR, "changes_requested", head="older")], True),
    ],
)
def test_what_was_said_to_fixbox_counts_as_a_review_does(approvals, objections, passed):
    assert passes(change=replace(CHANGE, approvals=tuple(approvals), objections=tuple(objections))) is passed


@pytest.mark.parametrize(
    ("person", "objections", "approvals", "allowed"),
    [
        ("reviewer", [], [], True),
        ("maintainer", [], [], False),
        ("maintainer", [said("maintainer", "changes_requested")], [], True),
        ("maintainer", [said("maintainer", "changes_requested")], [approval("maintainer", 1)], False),
        ("maintainer", [said("reviewer", "changes_requested")], [], False),
    ],
)
def test_a_requester_approves_only_to_withdraw_their_own_objection(person, objections, approvals, allowed):
    change = replace(CHANGE, objections=tuple(objections), approvals=tuple(approvals))
    assert (why_not_theirs_to_approve(person, change, MergeRules.of(Gates())) is None) is allowed


@pytest.mark.parametrize(
    ("facts", "states", "merge", "ready"),
    [
        ({}, ["superseded", "in_review"], True, True),
        ({}, ["in_review"], False, False),
        ({}, ["in_review", "queued"], True, False),
        ({}, ["in_review", "awaiting_publish"], True, False),
        ({}, ["closed"], True, False),
        ({"state": "closed"}, ["in_review"], True, False),
        ({"pull": PullLink(number=1, url="", ours=False)}, ["in_review"], True, False),
    ],
)
def test_when_fixbox_merges_an_approved_change(facts, states, merge, ready):
    change = reviewed(said(), change=replace(CHANGE, **facts), merge=merge)
    assert ready_to_merge(change, [a_run(state) for state in states]) is ready
