from datetime import UTC, datetime, timedelta

import pytest

from pipeline.config.policy import Gates
from pipeline.gates.decisions import Meant, why_not_retried, why_nothing_waits, why_stale, written_before
from pipeline.gates.holding import publish_holds
from pipeline.runs.evidence import Flag, Proof
from pipeline.runs.identifiers import now, text_digest
from pipeline.runs.request import Request
from pipeline.runs.run import ScreenedPatch
from tests.records import a_change, a_run

PATCH = ScreenedPatch(digest="d1")
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("state", "meant", "stale"),
    [
        ("awaiting_publish", {}, False),
        ("awaiting_publish", {"gate": "publish", "digest": "d1", "holds": ("protected_path",)}, False),
        ("awaiting_publish", {"digest": "d0"}, True),
        ("awaiting_publish", {"digest": ""}, True),
        ("awaiting_publish", {"gate": "plan"}, True),
        ("awaiting_publish", {"holds": ("dependencies_changed",)}, True),
        ("in_review", {"digest": "d1"}, False),
        ("in_review", {"gate": "publish", "digest": "d1"}, True),
        ("proving", {"gate": "publish", "digest": "d1"}, True),
    ],
)
def test_a_decision_is_stale_unless_the_run_is_as_it_was_seen(state, meant, stale):
    run = a_run(state, patch=PATCH)
    assert (why_stale(run, Meant(run.id, **meant)) is not None) is stale


def test_a_waiting_plan_is_named_by_its_own_digest_even_with_a_patch_carried_over():
    assert a_run("awaiting_plan", plan="1. Go.", patch=PATCH).digest == text_digest("1. Go.")


@pytest.mark.parametrize(
    ("state", "days", "words"),
    [
        ("awaiting_plan", 0, None),
        ("awaiting_plan", 2, "expired"),
        ("in_review", 999, None),
        ("fixing", 0, "nothing of it waits"),
        ("merged", 0, "nothing of it waits"),
    ],
)
def test_what_waits_for_a_decision(state, days, words):
    reason = why_nothing_waits(a_run(state), now() + timedelta(days))
    assert words in reason if words else reason is None


@pytest.mark.parametrize(
    ("state", "other", "change", "words"),
    [
        ("failed", "in_review", "open", None),
        ("awaiting_plan", "closed", "open", None),
        ("closed", "awaiting_publish", "open", "waits for a decision"),
        ("failed", "fixing", "open", "still working"),
        ("fixing", "closed", "open", "still working"),
        ("failed", "merged", "merged", "is merged"),
    ],
)
def test_when_a_run_may_be_retried(state, other, change, words):
    run = a_run(state)
    reason = why_not_retried(run, a_change(state=change), [run, a_run(other)])
    assert words in reason if words else reason is None


@pytest.mark.parametrize(("first", "allowed"), [("in_review", True), ("closed", False)])
def test_a_local_revision_is_retried_only_while_its_patch_is_in_review(first, allowed):
    revision = a_run("cancelled", request=Request(kind="review", by="reviewer"))
    assert (why_not_retried(revision, a_change(), [a_run(first), revision]) is None) is allowed


@pytest.mark.parametrize(
    ("written", "moment", "before"), [(0, 0.9, False), (0, 1, True), (0.2, 0.9, True), (0.9, 0.2, False)]
)
def test_a_time_in_whole_seconds_counts_as_the_end_of_its_second(written, moment, before):
    assert written_before(NOON + timedelta(seconds=written), NOON + timedelta(seconds=moment)) is before


@pytest.mark.parametrize(
    ("verdict", "flags", "accepted", "publish", "holds"),
    [
        ("proven", [], (), "flagged", ()),
        ("passing", [], (), "always", ("policy",)),
        ("untested", ["oversize"], (), "flagged", ("oversize", "untested")),
        ("proven", ["oversize", "hidden_text"], ("oversize",), "flagged", ("hidden_text",)),
        ("proven", ["oversize"], ("oversize",), "always", ()),
    ],
)
def test_what_holds_a_patch_at_the_publish_gate(verdict, flags, accepted, publish, holds):
    patch = ScreenedPatch(
        digest="d1", flags=tuple(Flag(name=name, detail="") for name in flags), accepted=accepted
    )
    run = a_run("proving", patch=patch, proof=Proof(verdict=verdict, reason=""))
    assert publish_holds(run, Gates(publish=publish)) == holds
