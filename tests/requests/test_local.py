"""The same rules on a repository on this machine, where an approval is the merge."""

import pytest

from tests.dashboard.site import Site
from tests.fakes.model import ModelServer, bash, say
from tests.repos import Repo
from tests.world import DONE, FIX, REPORT, SHOP


@pytest.fixture
def model(fixbox):
    with ModelServer() as model:
        model.script(FIX, DONE)
        fixbox.env |= model.env()
        yield model


@pytest.fixture
def shop(tmp_path):
    return Repo(tmp_path / "shop", SHOP)


def test_the_first_patch_cannot_merge_while_its_revision_is_under_way(fixbox, shop, model):
    first, start = fixbox.json("fix", shop.path, "--issue", REPORT), shop.head
    with Site(fixbox.home) as site:
        operator = site.operator()
        tab = operator.open(f"/runs/{first['id']}")
        revision = tab.press("request_changes", text="Add a note.").response.url.path.rpartition("/")[2]
        assert "approve" not in operator.open(f"/runs/{first['id']}").decisions
        assert "is revising this patch" in tab.press("approve").text
    assert "is revising this patch" in fixbox.cli("approve", first["id"]).stderr
    assert shop.head == start

    model.script(bash("echo Note. > notes.txt"), say("Added a note."))
    assert fixbox.json("retry", revision)["state"] == "in_review"
    assert fixbox.json("approve", revision)["state"] == "merged" and (shop.path / "notes.txt").exists()


def test_a_pause_stops_local_runs_and_merges(fixbox, shop, model):
    run, start = fixbox.json("fix", shop.path, "--issue", REPORT), shop.head
    calls = len(model.requests)
    fixbox.cli("pause")
    for command in (("fix", shop.path, "--issue", REPORT), ("approve", run["id"]), ("demo",)):
        done = fixbox.cli(*command)
        assert done.returncode == 2 and "paused" in done.stderr, done.stderr
    assert (shop.head, len(model.requests), len(fixbox.json("runs"))) == (start, calls, 1)

    fixbox.cli("resume")
    assert fixbox.json("approve", run["id"])["state"] == "merged"


def test_a_repeated_approval_goes_on_to_merge_unless_it_names_its_gate(fixbox, shop, model):
    shop.commit({".fixbox.toml": 'gates.publish = "always"\n'})
    held = fixbox.json("fix", shop.path, "--issue", REPORT, status=3)
    approve = ("approve", held["id"], "--digest", held["digest"])
    assert "not at the merge gate" in fixbox.cli(*approve, "--gate", "merge").stderr
    assert fixbox.json(*approve, "--gate", held["gate"])["state"] == "in_review"
    again = fixbox.cli(*approve, "--gate", "publish")
    assert again.returncode == 2 and "waits at the merge gate" in again.stderr
    assert fixbox.json(*approve)["state"] == "merged"
