"""Loads what e12b29f stored and printed, moved to this machine and to yesterday.

    load_sqlite(tmp_path / "fixbox.db")     # the raw rows, which no newer code has opened
    with thawed(tmp_path, "postgresql") as world:     # with GitHub, Jira and local repositories to match
        world.start().settle()

Times move by whole days, so that no gate has expired, no lease is still held and clock times read the same.
"""

import hashlib
import html
import json
import re
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from datetime import date, timedelta
from pathlib import Path

import pytest

from tests.released import outside
from tests.released.installation import installed

FIXTURES = Path(__file__).with_name("e12b29f")
DATABASES = ["sqlite", pytest.param("postgresql", marks=pytest.mark.full)]
DAY = 24 * 3600
_AN_HOUR_AGO = time.time() - 3600


def read(database, name, addresses=None):
    """A fixture's text. With no `addresses`, it names hosts that do not exist."""
    frozen_at = json.loads((FIXTURES / database / "outside.json").read_bytes())["frozen_at"]
    days = int((_AN_HOUR_AGO - frozen_at) // DAY)

    def later_date(found):
        return str(date.fromisoformat(found[0]) + timedelta(days))

    def later_seconds(found):
        is_time = abs(int(found[0]) - frozen_at) < 30 * DAY
        return str(int(found[0]) + days * DAY) if is_time else found[0]

    text = (FIXTURES / database / name).read_bytes().decode()
    text = re.sub(r"\d{4}-\d\d-\d\d(?=(T| | at )\d\d:)", later_date, text)
    text = re.sub(r"(?<![\w.])\d{10}(?=(\d{3})?\b)", later_seconds, text)  # seconds or milliseconds
    for neutral, actual in (addresses or {}).items():
        text = text.replace(neutral, actual)
    return text


def load_sqlite(path, addresses=None):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(read("sqlite", "database.sql", addresses))
    return path


def load_postgresql(server, addresses=None):
    done = subprocess.run(
        [server.program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", server.url],
        input=read("postgresql", "database.sql", addresses).encode(),
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()


@contextmanager
def thawed(folder, database):
    """The installation as e12b29f left it, not started. `printed` is what e12b29f said of it."""
    with installed(folder, database) as world:
        if world.postgresql:
            load_postgresql(world.postgresql, world.addresses)
        else:
            load_sqlite(world.home / "fixbox.db", world.addresses)
        state = json.loads(read(database, "outside.json", world.addresses))
        outside.restore(world, state, (FIXTURES / database / "commits.fast-export").read_bytes())
        world.printed = json.loads(read(database, "printed.json", world.addresses))
        yield world


def losses(old, new, where=""):
    """Where `new` lacks or has changed a key or value of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{where}.{key} is gone" for key in old if key not in new]
        return gone + [
            each for key in old if key in new for each in losses(old[key], new[key], f"{where}.{key}")
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for n in range(len(old)) for each in losses(old[n], new[n], f"{where}[{n}]")]
    return [] if old == new else [f"{where} was {old!r} and is {new!r}"]


def page_text(response):
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).replace("`", "").split())


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()
