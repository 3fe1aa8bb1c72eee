"""`fixbox verify` on a local repository."""

import json

from tests.repos import Repo
from tests.world import SHOP

FIXED = {"shop.py": SHOP["shop.py"].replace(" + 1", "")}
BREAKS_COUNT = {"shop.py": FIXED["shop.py"].replace("len(prices)", "0")}
HEAVY = (
    "sqlalchemy.dialects.postgresql",
    "alembic",
    "anthropic",
    "celery",
    "fastapi",
    "github",
    "httpx",
    "openai",
    "requests",
    "sentry_sdk",
)


def test_a_branch_is_proved_by_the_rules_of_its_base_and_nothing_is_touched(fixbox, tmp_path):
    shop = Repo(tmp_path / "shop", SHOP)
    base = shop.head
    shop.switch("work")
    head = shop.commit(FIXED, "Mend the total\n\nIt was one too high.")
    shop.write(BREAKS_COUNT)
    state = [shop.git(*args) for args in (["status", "--porcelain", "--branch"], ["for-each-ref"])]

    done = fixbox.cli("verify", "--json", cwd=shop.path)

    run = json.loads(done.stdout)
    assert (done.returncode, run["kind"], run["state"], run["verdict"]) == (0, "verify", "verified", "proven")
    assert (run["title"], run["base"], run["head"], run["branch"]) == ("Mend the total", base, head, None)
    assert "uncommitted changes" in done.stderr
    assert state == [shop.git(*args) for args in (["status", "--porcelain", "--branch"], ["for-each-ref"])]
    (tmp_path / "receipt").write_text(fixbox.cli("receipt", "show", run["id"]).stdout)
    checked = fixbox.json("receipt", "verify", tmp_path / "receipt", "--repo", shop.path)
    assert checked["statement"]["subject"][0]["digest"]["gitCommit"] == head

    # The head's own settings count for nothing, so they cannot hide what it breaks.
    shop.commit({".fixbox.toml": 'test = "true"\n'}, "Count nothing")
    failing = fixbox.cli("verify", shop.path, "--quick", "--markdown", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert failing.returncode == 1
    assert all(
        words in failing.stdout for words in ("**Failing.**", "test_count", "protected_path", shop.head)
    )
    imported = {line.rpartition("|")[2].strip() for line in failing.stderr.splitlines()}
    assert "sqlalchemy" in imported and imported.isdisjoint(HEAVY)


def test_what_is_less_than_a_proof_has_a_status_of_its_own(fixbox, tmp_path):
    shop = Repo(tmp_path / "shop", SHOP)
    shop.commit({"README.md": "A shop.\n"})
    last = ("verify", shop.path, "--base", "HEAD~1", "--quick")
    required = fixbox.cli(*last, "--require", "proven")
    assert (required.returncode, "passing" in required.stdout) == (1, True)
    assert "--require proven" in required.stderr

    shop.commit({"requirements.txt": "left-pad==1.0\n", **FIXED})
    run = fixbox.json(*last, status=3)
    assert (run["state"], run["verdict"], run["flags"]) == ("verified", "untested", ["dependencies_changed"])
    assert run["sandbox"] is None

    allowed = fixbox.json(*last, "--allow-dependencies", "--setup", "grep left-pad requirements.txt")
    assert (allowed["verdict"], allowed["flags"]) == ("proven", ["dependencies_changed"])
