"""Running it for real: chaos, a full disk, backups, a proxy, and a sandbox that cannot be trusted."""

import json
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from pipeline.jobs.retrying import CRASHES
from pipeline.store.jobs import Job
from tests.chaos import chaos
from tests.fakes.github import FakeGitHub
from tests.fakes.proxy import PrivateCA, Proxy
from tests.world import FIXBOX, REPORT, SUBJECT, TITLE, Installation, wait_for


@pytest.mark.full
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("fleet", [True, False], ids=["fleet", "embedded"])
def test_a_short_chaos_loses_and_repeats_nothing(tmp_path, fleet):
    dealt, counts, stuck = chaos(tmp_path, events=6, fleet=fleet, seed=1, at_once=2)
    assert len(dealt) == (11 if fleet else 7)
    assert not any(counts.values()), (counts, stuck, (tmp_path / "log").read_text()[-8000:])


def test_a_full_disk_gives_503_and_every_acknowledged_event_is_there(own_world):
    world = own_world()
    small_disk = 'mount -t tmpfs -o size=4m none "$FIXBOX_HOME" && exec "$@"'
    command = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        small_disk,
        "sh",
        FIXBOX,
        "serve",
        "--no-worker",
        "--port",
        str(world.port),
    ]
    with (world.folder / "log").open("wb") as log:
        world.server = subprocess.Popen(command, env=world.env, stdout=log, stderr=log)
    wait_for(world.ready, lambda: world.log)
    filler = Path(f"/proc/{world.server.pid}/root{world.home}/filler")
    filler.write_bytes(bytes(3 << 20))

    def send(number):
        return world.task(
            {"repository": "acme/shop", "title": f"Bug {number}", "body": "x" * 100_000}
        ).status_code

    answers = [send(number) for number in range(15)]
    assert set(answers) == {202, 503}
    filler.unlink()
    assert [send(number) for number in range(15)] == [200 if answer == 202 else 202 for answer in answers]


def test_a_run_that_keeps_killing_its_worker_is_set_aside(world):
    store = world.store
    store.facts.set_paused(True)
    try:
        issue = world.labelled_issue(settle=False)
        (run,) = wait_for(lambda: world.runs(issue.repository))
        for _ in range(CRASHES):  # each takes the job, and is never heard of again
            wait_for(lambda: store.jobs.claim(Job("work", run.change), "a worker that died", 0))
    finally:
        store.facts.set_paused(False)
    world.settle()
    assert (world.run(issue.repository).state, world.model.requests) == ("failed", [])
    assert "set aside" in issue.bot_comments[0].body


def test_a_comment_that_a_frozen_worker_wrote_late_is_removed(world):
    slow = world.hub.faults.pause("POST .*/comments$")
    issue = world.labelled_issue(settle=False)
    assert slow.reached.wait(120)
    wait_for(lambda: issue.repository.pulls and world.run(issue.repository).state == "in_review")
    for holder in world.store.jobs.holders():
        world.store.jobs.expire(holder)
    wait_for(lambda: issue.bot_comments, "a successor to write the comment")
    slow.release()
    wait_for(lambda: world.hub.requests(f"DELETE .*{issue.repository.full_name}/issues/comments"))
    world.settle()
    (status,) = issue.bot_comments
    assert "Ready for review" in status.body


def test_a_backup_taken_while_serving_restores_whole(world, tmp_path):
    run = world.run(world.fixed_issue().repository)
    assert world.cli("backup", tmp_path / "copy.db").returncode == 0
    assert world.cli("backup", tmp_path / "copy.db").returncode == 2

    restored = Installation(tmp_path / "restored")
    shutil.copy(tmp_path / "copy.db", restored.home / "fixbox.db")
    assert restored.json("show", run.id) == world.json("show", run.id)
    (tmp_path / "receipt").write_text(restored.cli("receipt", "show", run.id).stdout)
    assert restored.json("receipt", "verify", tmp_path / "receipt")["valid"]


def test_git_github_and_the_model_go_through_a_proxy_and_trust_a_private_ca(own_world, tmp_path):
    with PrivateCA(tmp_path) as ca, Proxy() as proxy:
        world = own_world(
            hub=FakeGitHub(front=ca.front), env=proxy.env() | {"FIXBOX_CA_BUNDLE": str(ca.bundle)}
        )
        world.env["FIXBOX_MODEL__URL"] = model_url = ca.front(httpx.URL(world.model.url).port) + "/v1"
        assert world.start().fixed_issue().title == SUBJECT
        assert proxy.carried(world.hub.url) and proxy.carried(model_url)
        entries = [json.loads(line) for line in world.log.splitlines()]
        assert any(entry.get("run_id") for entry in entries)
        assert REPORT not in world.log and "ghs_" not in world.log


def test_a_worker_whose_sandbox_will_not_do_takes_no_job(own_world):
    world = own_world(env={"FIXBOX_SANDBOX__BACKEND": "firecracker", "FIXBOX_IMAGE": "never-built"})
    alone = world.cli("worker")
    assert alone.returncode in (2, 4) and "fixbox: " in alone.stderr and "Traceback" not in alone.stderr

    world.server = world.spawn("serve", "--port", world.port)
    wait_for(lambda: "takes no job" in world.log, lambda: world.log)
    assert world.task({"repository": "acme/shop", "title": TITLE, "body": REPORT}).status_code == 202
    readiness = httpx.get(f"{world.url}/readyz", trust_env=False)
    assert readiness.status_code == 503 and "takes no job" in readiness.json()["reason"]
    assert [delivery.state for delivery in world.store.deliveries.recent()] == ["pending"]
