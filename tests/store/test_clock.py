"""After the clock steps back an hour, whatever was stored lies an hour further in the future."""

import time
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import select, update

from pipeline.store.cursors import polling_since
from pipeline.store.facts import WORKER_SILENT_SECONDS
from pipeline.store.jobs import Job
from pipeline.store.tables import jobs
from tests.records import a_change, a_run
from tests.store.databases import add_run

HOUR = 3600


def step_back(store):
    later = {column: column + HOUR for column in (jobs.c.due_at, jobs.c.sent_at, jobs.c.lease_until)}
    with store.database.write() as connection:
        connection.execute(update(jobs).values(later))


def test_no_wait_or_lease_outlasts_its_length(store):
    queued, sent, held, dead, waiting = (Job("work", add_run(store, f"acme/{n}").change) for n in range(5))
    live = store.jobs.claim(held, "alive", 600)
    store.jobs.claim(dead, "dead", -1)
    store.jobs.release(store.jobs.claim(waiting, "alive", 600), again_in=900)
    with store.database.write() as connection:
        store.jobs.mark_sent(connection, sent.subject)
    assert store.jobs.follow_the_clock() == 0
    step_back(store)
    assert store.jobs.take_due(["work"], -1) == []

    assert store.jobs.follow_the_clock() and not store.jobs.follow_the_clock()
    assert set(store.jobs.take_due(["work"], -1)) == {queued, sent, dead}
    assert store.jobs.claim(held, "thief", 600) is None and store.jobs.renew(live, 600)
    with store.database.read() as connection:
        assert 300 < connection.scalar(select(jobs.c.due_at - store.database.now).where(waiting.row)) <= 900


def test_a_command_gets_its_job_with_no_sweeper(store):
    job = Job("work", add_run(store).change)
    step_back(store)
    assert store.jobs.claim(job, "command", 600) or store.jobs.claim(job, "command", 600)


def test_a_dead_worker_does_not_look_alive_and_a_poll_misses_nothing(store):
    ahead = time.time() + HOUR
    store.facts.put("worker", "dead", {"seen_at": ahead})
    assert store.facts.workers()["dead"]["seen_at"] < time.time() - WORKER_SILENT_SECONDS
    store.facts.put("cursor", "source", {"first": ahead, "last": ahead})
    for _ in range(2):
        with polling_since(store.facts, "source", overlap=60, kept_days=14) as since:
            assert since.timestamp() <= time.time() - 60


def test_the_later_change_on_a_subject_is_still_the_newest(store):
    first = a_change(subject="issue:1")
    second = a_change(subject="issue:1", created_at=first.created_at - timedelta(hours=1))
    for change in (first, second):
        with store.open_change(change) as edit:
            edit.add(a_run(change=change.id), change.id)
            edit.save_change(replace(edit.change, state="closed"))
    assert store.changes.on_subject("issue:1").id == second.id
