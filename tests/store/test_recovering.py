"""Catching a database up from traces, with no service and no forge."""

import base64
import random
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from pipeline.config.settings import Settings
from pipeline.github.traces import hidden, traces_in, traces_in_description
from pipeline.requests.commands import Sender
from pipeline.requests.recovering import is_news, recover, was_asked_meanwhile
from pipeline.requests.start import add_run
from pipeline.runs.change import Change, PullLink, Repository, Ticket
from pipeline.runs.identifiers import new_id, now
from pipeline.runs.request import Request
from pipeline.runs.run import Run, Work
from pipeline.runs.states import State
from pipeline.runs.status import NoChange, cancelled
from pipeline.runs.trace import PACKED_LIMIT, TracedRun, pack, trace_of, unpack

SHOP = Repository(forge="github", name="acme/shop", id=1)


@pytest.fixture
def services(store, tmp_path):
    return SimpleNamespace(settings=Settings(home=tmp_path), store=store, started_at=now())


def change(**more):
    return Change(source="github", repository=SHOP, subject="issue:1", title="Wrong", **more)


def traced(state, **more):
    return TracedRun(**{"id": new_id(), "cause": new_id(), "by": "ann", "at": now(), "state": state} | more)


def take(services, draft, *runs):
    trace = replace(trace_of(draft, []), runs=runs)
    recover(services, trace, draft)
    assert not is_news(services.store, trace)
    return services.store.runs.of_change(draft.id)


def started(services, draft):
    with services.store.open_change(draft) as edit:
        return add_run(edit, Sender("ann", "github"), Request(by="ann", report="It is wrong."))


def test_a_trace_holds_nobodys_words():
    ticket = Ticket(
        id="1", key="A-1", url="https://example.com/A-1", reported=("link open", "SECRET went wrong abc")
    )
    run = Run(
        change="a",
        request=Request(by="ann", report="SECRET", instructions="SECRET"),
        status=NoChange(reason="SECRET", question="SECRET"),
        plan="SECRET",
        work=Work(summary="SECRET", subject="SECRET"),
    )
    trace = trace_of(replace(change(ticket=ticket), title="SECRET"), [run])
    assert b"SECRET" not in zlib.decompress(base64.b64decode(pack([trace])))
    assert unpack(pack([trace])) == [trace]


def test_a_long_history_keeps_its_newest_runs():
    trace = replace(trace_of(change(), []), runs=tuple(traced(State.FAILED) for _ in range(500)))
    (kept,) = unpack(text := pack([trace_of(change(), []), trace]))
    assert len(text) <= PACKED_LIMIT and len(kept.runs) > 50 and kept.runs == trace.runs[-len(kept.runs) :]


def test_a_damaged_oversized_or_quoted_trace_is_nothing():
    trace, dice = trace_of(change(), []), random.Random(1)
    text = pack([trace])
    bomb = base64.b64encode(zlib.compress(b"[" + b" " * 10**6 + b"]")).decode()
    wrong = text + "é", bomb, text[: len(text) // 2], ""
    assert not any(map(unpack, (*wrong, *("".join(dice.sample(text, len(text))) for _ in range(50)))))
    assert traces_in(f"<!-- fixbox:status -->{hidden(text)}\nDone.") == [trace]
    assert not traces_in(f"<!-- fixbox:status -->\n{hidden(text)}")
    assert traces_in_description(f"A reviewer's note.\r\n\r\n{hidden(text)}") == [trace]


def test_ended_runs_come_back_once_and_working_ones_are_left_to_start_again(services):
    draft, ended, working = change(), traced(State.FAILED), traced(State.QUEUED)
    joined = traced(State.SUPERSEDED, taken_up_by=working.id)
    for _ in range(2):
        assert [run.id for run in take(services, draft, ended, working, joined)] == [ended.id]
    assert services.store.runs.triggered(ended.cause).is_as_recovered


def test_workers_that_recover_one_change_at_once_add_it_once(services):
    draft, run = change(), traced(State.FAILED)
    with ThreadPoolExecutor(4) as pool:
        assert [len(runs) for runs in pool.map(lambda _: take(services, draft, run), range(4))] == [1] * 4


def test_a_hold_is_closed_unless_the_database_has_gone_on_with_it(services):
    run = started(services, draft := change())
    assert take(services, draft, traced(State.AWAITING_PLAN, id=run.id)) == [run]
    lost = take(services, draft, traced(State.AWAITING_PLAN, plan_first=True))[-1]
    assert (lost.state, lost.is_as_recovered) == ("closed", False) and "`/fixbox plan`" in lost.reason


def test_a_run_that_was_stopped_after_the_restore_had_been_published_before_it(services):
    run = started(services, draft := change())
    with services.store.edit(draft.id) as edit:
        edit.move(run, cancelled("The issue was closed."))
    merged = replace(draft, state="merged", pull=PullLink(number=2, url="u"))
    (run,) = take(services, merged, traced(State.MERGED, id=run.id, head="a" * 40, published_at=now()))
    known = services.store.changes.get(draft.id)
    assert (run.state, run.request.report) == ("merged", "It is wrong.")
    assert (known.state, known.head, known.pull.number) == ("merged", "a" * 40, 2)


@pytest.mark.parametrize("hours", [-1, 1])
def test_of_two_changes_on_a_subject_the_newer_stays_open(services, hours):
    started(services, known := change())
    take(services, lost := change(created_at=now() + timedelta(hours=hours)), traced(State.FAILED))
    states = [services.store.changes.get(each.id).state for each in (known, lost)]
    assert states == (["open", "closed"] if hours < 0 else ["closed", "open"])


def test_what_retention_removed_stays_removed(services):
    long_ago = now() - timedelta(days=services.settings.retention.days + 1)
    draft = change(created_at=long_ago)
    recover(services, replace(trace_of(draft, []), runs=(traced(State.FAILED, at=long_ago),)), draft)
    assert services.store.changes.get(draft.id) is None


def test_a_cost_in_a_comment_counts_against_no_budget(services):
    (run,) = take(services, change(), traced(State.FAILED, cost_usd=999_999, tokens=(1, 1)))
    assert run.usage.cost_usd == 999_999
    assert services.store.ledger.totals(now().date()) == {}


def test_a_label_during_a_later_outage_is_new_although_the_comment_was_written_since(services):
    runs, minute = take(services, change(), traced(State.FAILED)), timedelta(minutes=1)
    restored = services.started_at
    assert was_asked_meanwhile(runs, [], asked_at=restored - minute, told_at=restored + 2 * minute)
    assert not was_asked_meanwhile(runs, [], asked_at=restored + minute, told_at=restored + 2 * minute)
