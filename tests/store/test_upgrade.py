"""Format 1's runs and timelines, field by field, after the migration that regroups them."""

import json
import sqlite3
from contextlib import closing
from operator import attrgetter

from pydantic_core import to_jsonable_python

from pipeline.config.settings import Settings
from pipeline.store.store import Store
from tests.released.fixtures import load_sqlite, losses

PARTS = {
    "status": ("misconfigured", "not_before", "offered", "holds", "shown_at", "expires_at"),
    "commits": ("base", "fork_point"),
    "brief": ("must_fix", "conflicts", "reproduced"),
    "work": ("fixer", "model", "attempt", "summary", "rejected"),
}
NOW_AT = {name: f"{part}.{name}" for part, names in PARTS.items() for name in names} | {
    "policy_commit": "commits.policy",
    "pull_head": "commits.branch_head",
    "sandbox": "sandbox.backend",
    "image": "sandbox.image",
    "briefing": "brief.text",
    "patch_flags": "patch.flags",
    "committed_at": "commit.made_at",
}
ONLY_WHILE_HELD = ("holds", "shown_at", "expires_at")


def test_every_field_and_timeline_entry_is_where_it_now_belongs(tmp_path):
    with closing(sqlite3.connect(load_sqlite(tmp_path / "fixbox.db"))) as connection:
        released = [json.loads(data) for (data,) in connection.execute("SELECT data FROM runs")]
        entries = connection.execute("SELECT run, text FROM timeline ORDER BY id").fetchall()
    store, seen = Store(Settings(home=tmp_path)), set()
    for old in released:
        run, _ = store.runs.get(old["id"])
        assert [str(each) for each in run.request.dropped] == old["request"].pop("dropped")
        assert run.shown is bool(old["shown_at"])
        for name, value in old.items():
            if value and not (name in ONLY_WHILE_HELD and not old["state"].startswith("awaiting")):
                assert not losses(value, to_jsonable_python(attrgetter(NOW_AT.get(name, name))(run)), name)
                seen.add(name)
        assert all(flag.path for flag in run.flags if flag.name == "protected_path")
        texts = [": ".join(filter(None, (each.state, each.text))) for each in store.runs.timeline(run.id)]
        assert texts == [text for id, text in entries if id == run.id]
    store.database.engine.dispose()
    assert {"plan", "question", "holds", "approvals", "patch_flags", "pull_head", "head"} <= seen
