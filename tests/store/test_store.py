"""The store's promises, on both databases."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from pipeline.config.settings import Settings
from pipeline.errors import Interrupted, UsageError
from pipeline.runs.change import Change, Repository
from pipeline.runs.request import Request
from pipeline.runs.run import Run
from pipeline.runs.states import State
from pipeline.store import migrations
from pipeline.store.database import Database
from pipeline.store.deliveries import Delivery
from pipeline.store.jobs import Job
from pipeline.store.store import Store
from pipeline.store.tables import metadata
from tests.records import status
from tests.store.databases import add_run, empty
from tests.world import Installation


def schema(connection):
    found = inspect(connection)
    return {
        table: (
            {each["name"]: repr(each) for each in found.get_columns(table)},
            {each["name"]: described(each) for each in found.get_indexes(table)},
            found.get_pk_constraint(table)["constrained_columns"],
            found.get_unique_constraints(table),
            found.get_foreign_keys(table),
        )
        for table in metadata.tables
    }


def described(index):
    return index | {
        "dialect_options": {key: str(value) for key, value in index.get("dialect_options", {}).items()}
    }


def test_the_migrations_build_the_schema_that_a_new_database_gets(url, tmp_path):
    assert ScriptDirectory(str(migrations.FOLDER)).get_current_head() == migrations.LATEST
    database = Database(url)
    with database.write() as connection:
        migrations.upgrade(connection)
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        migrated = schema(connection)
        metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
    migrations.migrate(database, tmp_path)
    with database.read() as connection:
        assert schema(connection) == migrated
    database.engine.dispose()


def test_processes_that_start_together_migrate_once(url, tmp_path):
    # A fleet shares only the database; SQLite's processes share a home.
    homes = [tmp_path / str(number * url.startswith("postgresql")) for number in range(3)]
    starting = [Installation(home, {"FIXBOX_DATABASE_URL": url}).spawn("runs") for home in homes]
    assert [process.wait(200) for process in starting] == [0, 0, 0]


def test_a_newer_database_is_refused(store, url, tmp_path):
    with store.database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UsageError, match="newer Fixbox"):
        Store(Settings(home=tmp_path, database_url=url))


def test_one_of_many_claims_wins(store):
    job = Job("work", add_run(store).change)
    with ThreadPoolExecutor(8) as pool:
        leases = list(pool.map(lambda name: store.jobs.claim(job, str(name), 600), range(8)))
    assert sum(lease is not None for lease in leases) == 1


def test_a_worker_past_its_lease_can_write_nothing(store):
    run = add_run(store)
    job = Job("work", run.change)
    frozen = store.jobs.claim(job, "frozen", -1)
    successor = store.jobs.claim(job, "successor", 600)
    assert (frozen.crashes, successor.crashes) == (0, 1)
    with pytest.raises(Interrupted), store.edit(run.change, frozen) as edit:
        edit.move(run, status("preparing"))
    assert not store.jobs.renew(frozen, 600)
    store.jobs.release(frozen)
    assert (store.jobs.holders(), store.runs.state(run.id)) == ({"successor"}, State.QUEUED)


def test_a_job_asked_for_while_it_is_done_is_done_again(store):
    job = Job("report", add_run(store).change)
    lease = store.jobs.claim(job, "worker", 600)
    store.jobs.ask(job)
    store.jobs.release(lease)
    store.jobs.release(store.jobs.claim(job, "worker", 600))
    assert store.jobs.claim(job, "worker", 600) is None


def test_a_busy_repository_takes_turns_with_the_rest(store):
    busy = [add_run(store, "acme/busy").change for _ in range(20)]
    quiet = add_run(store, "acme/quiet").change
    first = store.jobs.take_due(["work"], 600)
    assert first[0].subject in busy and [job.subject for job in first[1:]] == [quiet]
    assert store.jobs.take_due(["work"], 600) == []
    store.jobs.claim(first[0], "worker", 600)
    (following,) = store.jobs.take_due(["work"], 600)
    assert following.subject in busy and following != first[0]
    assert len(store.jobs.take_due(["work"], -1)) == 2  # their messages were lost, and are sent again


def test_simultaneous_requests_on_a_subject_share_one_change(store):
    with ThreadPoolExecutor(6) as pool:
        assert (
            len({run.change for run in pool.map(lambda _: add_run(store, subject="issue:1"), range(6))}) == 1
        )


def test_a_delivery_is_stored_once_by_id_or_by_what_it_says(store):
    batch = [
        Delivery(id, "github", "issues", key=key, data="{}")
        for id, key in (("a", "1"), ("a", "1"), ("b", "1"), ("c", None))
    ]
    assert store.deliveries.add(batch) == {"a", "c"}
    assert store.deliveries.add(batch) == set()
    assert store.jobs.backlog() == {"delivery": 2}


def test_retention_removes_only_what_rests(store):
    working, ended = add_run(store), add_run(store)
    with store.edit(ended.change) as edit:
        edit.attach(ended, "patch", b"\0\xff")
        edit.move(ended, status("cancelled"))
    store.deliveries.add(
        [Delivery("a", "task", "task", data="{}"), Delivery("b", "task", "task", state="ignored")]
    )
    store.changes.forget_before(time.time() - 600)
    assert store.runs.attachment(ended.id, "patch") == b"\0\xff"

    store.changes.forget_before(time.time() + 1)
    store.deliveries.forget_before(time.time() + 1)
    assert [run.id for run, _ in store.runs.newest()] == [working.id]
    assert (store.runs.attachment(ended.id, "patch"), store.runs.timeline(ended.id)) == (None, [])
    assert [delivery.id for delivery in store.deliveries.recent()] == ["a"]


@pytest.mark.full
def test_postgresql_is_restored_from_a_dump(postgresql, tmp_path):
    store = Store(Settings(home=tmp_path, database_url=empty(postgresql)))
    run = add_run(store)
    before = store.runs.get(run.id), store.runs.timeline(run.id)
    subprocess.run(
        [postgresql.program("pg_dump"), "-Fc", "-f", tmp_path / "dump", postgresql.url], check=True
    )
    subprocess.run([postgresql.program("pg_restore"), "-d", empty(postgresql), tmp_path / "dump"], check=True)
    assert (store.runs.get(run.id), store.runs.timeline(run.id)) == before
    assert store.jobs.claim(Job("work", run.change), "worker", 600)
    assert len(store.runs.timeline(add_run(store).id)) == 1


def test_a_change_that_closed_since_it_was_read_takes_no_run(store):
    here = Repository(forge="github", name="acme/shop")
    read = Change(source="github", repository=here, subject="issue:1", title="Totals")
    with store.open_change(read) as edit:
        edit.add(Run(change=read.id, request=Request(by="maintainer")), "first")
        edit.save_change(replace(edit.change, state="merged"))
    with pytest.raises(UsageError, match="closed or merged meanwhile"), store.open_change(read):
        pass
