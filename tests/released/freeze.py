"""Makes the fixtures, with a checkout of the release that has run `make install`. From this tree's root:

    PYTHONPATH=$RELEASE:$PWD $RELEASE/.venv/bin/python -B -P -m tests.released.freeze sqlite postgresql

The release's code and test harness come first on the path, and this folder joins them. `settings` and `flags`
are the other two parts. Fixtures record what users have, so never remake them to get a test to pass.
"""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from typer.main import get_command

from cli import main
from tests.released import outside, settings, stories
from tests.released.batch import run_all
from tests.released.fixtures import FIXTURES, page_text, sha256
from tests.released.installation import installed


def freeze_database(folder, database):
    with installed(folder, database) as world:
        stories.play(world)
        state, commits = outside.save(world)
        printed = what_it_prints(world)
        files = {
            "database.sql": dump_postgresql(world) if world.postgresql else dump_sqlite(world),
            "outside.json": as_json({"frozen_at": time.time(), **state}),
            "printed.json": as_json(printed),
        }
        assert "Traceback" not in world.log, world.log
        target = FIXTURES / database
        target.mkdir(exist_ok=True)
        (target / "commits.fast-export").write_bytes(commits)
        private = world.addresses | {"made-up-key-of-the-pages": world.store.facts.get("pages", "key")}
        for name, text in files.items():
            for neutral, actual in private.items():
                text = text.replace(actual, neutral)
            (target / name).write_text(re.sub(rf"\b{socket.gethostname()}(?=:\d)", "worker-1", text))


def what_it_prints(world):
    runs = world.json("runs")
    listings = [["runs"], ["runs", "--limit", "3"], ["runs", "--repository", "acme/revised"]]
    listings = [[*each, "--json"] for each in (*listings, ["deliveries", "--limit", "1000"])]
    commands = [*listings, ["receipt", "keys"]]
    for run in runs:
        id = run["id"]
        commands += [["show", id], ["logs", id], ["show", id, "--patch"], ["receipt", "show", id]]
    printed = {"json": {}, "text": {}, "sha256": {}, "pages": {}}
    for command, done in zip(commands, run_all(world, commands), strict=True):
        line = " ".join(command)
        if "--patch" in line or "receipt show" in line:
            printed["sha256"] |= {line: sha256(done["stdout"])} if done["status"] == 0 else {}
            continue
        assert done["status"] == 0, done
        if command[0] in ("show", "logs"):
            printed["text"][line] = done["stdout"].splitlines()
        else:
            printed["json"][line] = json.loads(done["stdout"])
    with world.operators_browser() as browser:
        for run in runs:
            page = page_text(browser.get(f"/runs/{run['id']}"))
            facts = (" ".join(fact.replace("`", "").split()) for fact in facts_of(world, run["id"]) if fact)
            printed["pages"][run["id"]] = [fact for fact in dict.fromkeys(facts) if fact in page]
    return printed


def facts_of(world, id):
    """What a run's page may be showing of the stored run, whatever words and layout are around it."""
    run, change = world.store.runs.find(id)
    yield from (change.title, change.repository.name, change.ticket and change.ticket.key, run.request.by)
    yield from (run.reason, run.summary, run.plan, run.question, run.model, run.request.instructions)
    yield from (*run.request.dropped, *(flag.detail for flag in run.flags))
    yield from (approval.by for approval in (*run.approvals, *change.approvals))
    yield from (run.proof.reason, *run.proof.fixed, *run.proof.notes) if run.proof else ()


def dump_sqlite(world):
    """As `.dump` writes it, but with readable blobs and times."""

    def literal(value):
        if isinstance(value, bytes):
            return f"CAST({literal(value.decode())} AS BLOB)"
        if isinstance(value, str):
            return "'" + value.replace("'", "''") + "'"
        return "NULL" if value is None else repr(value)

    lines = ["PRAGMA journal_mode=WAL", "BEGIN"]
    with closing(sqlite3.connect(world.home / "fixbox.db")) as connection:
        schema = "SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL"
        for kind, name, definition in connection.execute(schema).fetchall():
            lines.append(definition)
            for row in connection.execute(f"SELECT * FROM {name}") if kind == "table" else ():
                lines.append(f"INSERT INTO {name} VALUES({','.join(map(literal, row))})")
    return ";\n".join([*lines, "COMMIT;\n"])


def dump_postgresql(world):
    command = [world.postgresql.program("pg_dump"), "--no-owner", world.postgresql.url]
    dump = subprocess.check_output(command, env={"PGOPTIONS": "-c bytea_output=escape"}, text=True)
    # Only the latest builds of psql know these two commands.
    return "".join(
        line for line in dump.splitlines(True) if not line.startswith((r"\restrict", r"\unrestrict"))
    )


def freeze_settings(folder):
    values = {source: settings.operators_settings(folder / source, source) for source in settings.SOURCES}
    for encoding in settings.ENCODINGS:
        assert settings.operators_settings(folder / encoding, "file", encoding) == values["file"], encoding
    policies = [settings.repositorys_policy(folder / each, each) for each in settings.POLICY_ENCODINGS]
    assert all(policy == policies[0] for policy in policies)
    (settings.FOLDER / "values.json").write_text(as_json(values | {".fixbox.toml": policies[0]}))


def freeze_flags():
    def described(words, command):
        options = [each for each in command.params if each.param_type_name == "option"]
        yield (
            " ".join(words),
            {
                "arguments": [[each.name, each.required] for each in command.params if each not in options],
                "switches": [
                    name for each in options if each.is_flag for name in each.opts + each.secondary_opts
                ],
                "options": [name for each in options if not each.is_flag for name in each.opts],
            },
        )
        for name, child in getattr(command, "commands", {}).items() if words else ():
            yield from described([*words, name], child)

    commands = dict(described([], get_command(main._app(None))))
    for name in main.COMMANDS:
        commands.update(described([name], get_command(main._app(name)).commands[name]))
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in commands.items())
    (FIXTURES / "flags.json").write_text(f"{{\n{lines}\n}}\n")


def as_json(value):
    return json.dumps(value, indent=1, default=lambda moment: moment.isoformat()) + "\n"


if __name__ == "__main__":
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "GH_", "SENTRY_", "FIXBOX_")):
            del os.environ[name]
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    for part in sys.argv[1:]:
        # Signed receipts hold this path, so it says nothing of the machine.
        folder = Path(tempfile.mkdtemp(prefix="fixbox-", dir="/tmp"))
        if part == "flags":
            freeze_flags()
        elif part == "settings":
            freeze_settings(folder)
        else:
            freeze_database(folder, part)
        shutil.rmtree(folder)
