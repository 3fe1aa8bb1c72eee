"""Filling and emptying a test's database."""

from sqlalchemy import text

from pipeline.runs.change import Change, Repository
from pipeline.runs.identifiers import new_id
from pipeline.runs.request import Request
from pipeline.runs.run import Run
from pipeline.store.database import Database


def empty(server):
    database = Database(server.url)
    with database.write() as connection:
        connection.execute(text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
    database.engine.dispose()
    return server.url


def add_run(store, repository="acme/shop", subject=None):
    where = Repository(forge="github", name=repository)
    with store.open_change(
        Change(source="task", repository=where, subject=subject or new_id(), title="é\0")
    ) as edit:
        edit.add(run := Run(change=edit.change.id, request=Request(by="maintainer")), new_id())
    return run
