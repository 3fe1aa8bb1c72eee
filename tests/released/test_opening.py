"""A database that e12b29f wrote opens whole: all that it printed is still printed, and more may be."""

import base64
import json

import pytest

from tests.released.batch import run_all
from tests.released.fixtures import DATABASES, losses, page_text, sha256, thawed

STATES = {
    *("queued", "preparing", "awaiting_plan", "fixing", "proving", "awaiting_publish", "in_review"),
    *("superseded", "merged", "closed", "no_change", "failed", "cancelled"),
}


@pytest.fixture(scope="module", params=DATABASES)
def released(request, tmp_path_factory):
    with thawed(tmp_path_factory.mktemp("released"), request.param) as world:
        world.frozen_runs = world.printed["json"]["runs --json"]
        yield world


def outputs(world, lines):
    """What each of these command lines prints today."""
    lines = list(lines)
    results = dict(zip(lines, run_all(world, [line.split() for line in lines]), strict=True))
    assert {line: done["stderr"] for line, done in results.items() if done["status"]} == {}
    return {line: done["stdout"] for line, done in results.items()}


def test_the_fixture_holds_every_state_kind_and_source(released):
    assert {run["state"] for run in released.frozen_runs} == STATES
    assert {run["kind"] for run in released.frozen_runs} == {"fix", "review", "repair", "rebase"}
    deliveries = released.printed["json"]["deliveries --limit 1000 --json"]
    assert {each["source"] for each in deliveries if each["state"] == "pending"} == {"github", "jira", "task"}


def test_json_keeps_every_key_and_value(released):
    expected = released.printed["json"] | {f"show {run['id']} --json": run for run in released.frozen_runs}
    for state in STATES:
        expected[f"runs --state {state} --json"] = [r for r in released.frozen_runs if r["state"] == state]
    today = {line: json.loads(text) for line, text in outputs(released, expected).items()}
    assert losses(expected, today) == []


def test_show_and_logs_keep_every_line_in_its_order(released):
    expected, lost = released.printed["text"], {}
    for command, text in outputs(released, expected).items():
        rest = iter(text.splitlines())
        if gone := [line for line in expected[command] if line not in rest]:
            lost[command] = gone[0], text
    assert lost == {}


def test_patches_and_receipts_are_the_same_bytes_and_verify(released, tmp_path):
    expected = released.printed["sha256"]
    files = outputs(released, expected)
    assert {line: sha256(text) for line, text in files.items()} == expected

    (tmp_path / "keys").write_text(json.dumps(released.printed["json"]["receipt keys"]))
    statements = {}
    for run in released.frozen_runs:
        if not run["head"]:
            continue
        receipt, patch = tmp_path / f"{run['id']}.json", tmp_path / f"{run['id']}.patch"
        receipt.write_text(files[f"receipt show {run['id']}"])
        patch.write_text(files[f"show {run['id']} --patch"])
        is_local = run["repository"].startswith("/")
        more = f"--repo {run['repository']} --keys {tmp_path / 'keys'}" if is_local else ""
        signed = json.loads(base64.b64decode(json.loads(receipt.read_text())["payload"]))
        statements[f"receipt verify {receipt} --patch {patch} {more} --json"] = signed
    assert statements
    for line, text in outputs(released, statements).items():
        assert losses({"valid": True, "statement": statements[line]}, json.loads(text)) == []


def test_every_runs_page_shows_what_it_showed(released):
    with released.operators_browser() as browser:
        for run in released.frozen_runs:
            id, hashes = run["id"], released.printed["sha256"]
            page = page_text(browser.get(f"/runs/{id}"))
            assert [fact for fact in released.printed["pages"][id] if fact not in page] == [], page
            # A fixer's draft has not been screened, so it is withheld like a patch with a secret.
            withheld = run["state"] == "fixing" or "secret" in run["flags"]
            files = [browser.get(f"/runs/{id}/{name}") for name in ("patch", "receipt")]
            assert [None if each.status_code == 404 else sha256(each.text) for each in files] == [
                None if withheld else hashes.get(f"show {id} --patch"),
                hashes.get(f"receipt show {id}"),
            ], run["title"]
        assert "(flagged)" in page_text(browser.get("/"))
        assert "(flagged)" in page_text(browser.get("/?q=FLAGGED+totals"))
        assert "acme/merged" in page_text(browser.get("/overview"))
    assert "Traceback" not in released.log, released.log
