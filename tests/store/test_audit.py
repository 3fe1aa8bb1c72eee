"""The audit trail, and the command that reads it."""

import csv
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import typer
from sqlalchemy import delete, update
from typer.testing import CliRunner

from cli.audit import audit
from cli.operating import pause, resume
from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.runs.states import State
from pipeline.store import tables
from pipeline.store.audit import Action, why_broken
from pipeline.store.jobs import Job
from pipeline.store.store import Store
from tests.records import a_change, a_run, status
from tests.store.databases import add_run


@pytest.fixture
def own(tmp_path):
    return Store(Settings(home=tmp_path))


@pytest.fixture
def command(tmp_path):
    """In this process, which spares each call the start of a new one."""
    app = typer.Typer()
    for each in (audit, pause, resume):
        app.command()(each)
    runner = CliRunner(env={"FIXBOX_HOME": str(tmp_path), "SUDO_USER": "dana"})
    return lambda *words: runner.invoke(app, [*map(str, words)], catch_exceptions=False)


def test_writers_at_once_make_one_chain_that_retention_leaves_without_a_fixers_words(store):
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(lambda _: add_run(store), range(12)))
    with store.edit(runs[0].change) as edit:
        edit.move(runs[0], status("failed", "It quotes the ticket."))
    with pytest.raises(ZeroDivisionError), store.edit(runs[1].change) as edit:
        edit.audit(runs[1], Action.CANCEL, "It never happened.", "nobody")
        raise ZeroDivisionError
    store.changes.forget_before(time.time() + 1)
    records = list(store.audit.records())
    assert len(records) == 13 and not any(map(why_broken, [None, *records], records))
    assert store.runs.get(runs[0].id) is None
    assert [records[-1][key] for key in ("run", "state", "text")] == [runs[0].id, "failed", "Cause: other."]


def test_a_recovered_run_names_no_actor(own):
    with own.open_change(a_change()) as edit:
        edit.add(a_run("failed", change=edit.change.id, recovered=State.FAILED), "recovered")
    (record,) = own.audit.records()
    assert (record["action"], record["actor"]) == ("note", None) and "claims" in record["text"]


def test_filters_and_formats(own, command):
    shop, other = add_run(own), add_run(own, "acme/other")
    with own.edit(other.change) as edit:
        edit.audit(other, Action.DISMISS, "=1+1\n     9 forged\0\x1b[2J", "reviewer")
    command("pause", "--repository", "acme/shop", "--reason", "incident 7")
    today = own.audit.last()["at"][:10]
    for options, ids in {
        "--repository ACME/shop": [1, 4],
        f"--run {shop.id[:8]}": [1],
        "--actor Reviewer": [3],
        "--actor dana": [4],
        "--actor %": [],
        "--action pause --action dismiss": [3, 4],
        f"--after 3 --since {today} --until {today}": [4],
        "--until 2020-01-01T09:00+02:00": [],
    }.items():
        found = json.loads(command("audit", "--json", *options.split()).stdout)
        assert [each["id"] for each in found] == ids, options
    rows = list(csv.DictReader(io.StringIO(command("audit", "--csv").stdout_bytes.decode("utf-8-sig"))))
    assert rows[2]["text"].startswith("'=1+1") and rows[3]["text"] == "Paused acme/shop: incident 7"
    listed = command("audit").stdout
    assert len(listed.splitlines()) == 4 and "\x1b" not in listed and "(SUDO_USER dana)" in listed
    for options in ("--since yesterday", "--json --csv", "--verify --actor dana"):
        with pytest.raises(UsageError):
            command("audit", *options.split())


def test_an_export_grows_by_what_is_new_and_shows_tampering(own, command, tmp_path):
    file = tmp_path / "audit.jsonl"
    for _ in range(3):
        add_run(own)
        assert command("audit", "--append", file).stdout.endswith(": 1.\n")
    whole = file.read_bytes()
    file.write_bytes(whole[:-20])  # as a full disk leaves it
    command("audit", "--append", file)
    assert file.read_bytes() == whole
    assert command("audit", "--verify").stdout == command("audit", "--verify-file", file).stdout
    assert own.audit.last()["hash"] in command("audit", "--verify").stdout

    first, _, third = whole.splitlines(keepends=True)
    for altered in (whole.replace(b"maintainer", b"reviewer", 1), first + third, third, b"[]\n"):
        (tmp_path / "altered").write_bytes(altered)
        assert command("audit", "--verify-file", tmp_path / "altered").exit_code == 1
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(UsageError, match="was not written by"):
        command("audit", "--append", tmp_path / "notes")

    with own.database.write() as connection:
        connection.execute(delete(tables.audit).where(tables.audit.c.id == 3))
        connection.execute(update(tables.audit).where(tables.audit.c.id == 2).values(actor="reviewer"))
    add_run(own)
    assert "Record 2 is not as it was written" in command("audit", "--verify").stderr
    assert command("audit", "--append", file).exit_code == 1 and file.read_bytes() == whole


def test_a_paused_repository_waits_while_the_rest_go_on(own, command):
    add_run(own)
    other = add_run(own, "acme/other")
    assert "Did you mean acme/shop?" in command("pause", "--repository", "acme/shpo").stderr
    assert not command("pause", "--repository", "Acme/Shop").stderr
    assert own.jobs.take_due(["work"], 600, own.facts.paused_repositories()) == [Job("work", other.change)]
    assert "Still paused by name: Acme/Shop, acme/shpo." in command("resume").stdout
    for words in (("resume", "--repository", "acme/other"), ("pause", "--repository", "")):
        with pytest.raises(UsageError):
            command(*words)
    command("resume", "--repository", "acme/shop")
    assert not own.facts.is_paused("acme/shop")
