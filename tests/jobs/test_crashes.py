"""A service that dies, or is stopped, loses nothing and repeats nothing."""

import signal
import time
from pathlib import Path

from tests.fakes.model import bash
from tests.world import DONE, FIX, wait_for

MARKER = "sleep 612.345"


def sandboxed_processes():
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [file] if MARKER.replace(" ", "\0").encode() in file.read_bytes() else []
        except OSError:
            continue
    return found


def leftovers(world):
    mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if str(world.home) in line]
    return mounts + list(world.home.glob("sandbox/live/*"))


def test_kill_9_at_each_stage_ends_in_one_pull_request(own_world):
    world = own_world().start()
    thinking = world.model.hold(2)
    issue = world.labelled_issue(FIX, bash(f"setsid {MARKER} >/dev/null 2>&1 &"), DONE, settle=False)
    thinking.wait()
    assert sandboxed_processes() and leftovers(world)
    world.kill()
    wait_for(lambda: not sandboxed_processes(), "the sandbox to die with its worker")
    thinking.release()

    for request in ("POST .*/git-receive-pack", "POST .*/pulls$"):
        took_effect = world.hub.faults.pause(request, after=True)
        world.start()
        assert took_effect.reached.wait(180), world.log
        world.kill()
        took_effect.release()
    world.start().settle()

    (pull,) = issue.repository.pulls
    assert [run.state for run in world.runs(issue.repository)] == ["in_review"]
    assert (len(pull.commits), len(issue.bot_comments)) == (1, 1)
    assert [request.step for request in world.model.requests] == [0, 1, 2, 2]
    assert not leftovers(world)


def test_sigterm_hands_the_run_back_and_a_restart_goes_on_from_its_checkpoint(own_world):
    world = own_world(wire="responses", env={"FIXBOX_WORKER__LEASE_SECONDS": "3600"}).start()
    thinking = world.model.hold(1)
    issue = world.labelled_issue(settle=False)
    thinking.wait()
    assert world.stop() == 0
    assert not world.store.jobs.holders() and not leftovers(world)

    thinking.release()
    world.start().settle()
    assert len(issue.repository.pulls) == 1
    assert [request.step for request in world.model.requests] == [0, 1, 1]

    # Sent to a frozen process, the signal goes to whichever thread wakes first.
    for number in (signal.SIGSTOP, signal.SIGTERM):
        world.server.send_signal(number)
        time.sleep(0.2)
    assert world.stop(signal.SIGCONT) == 0
    assert "Traceback" not in world.log


def test_an_outage_of_the_model_delays_a_run_and_loses_nothing(world):
    world.model.fail(503, times=None, step=1)
    issue = world.labelled_issue(settle=False)
    wait_for(lambda: any("try again" in (run.reason or "") for run in world.runs(issue.repository)))
    world.model.recover()
    world.settle()
    assert len(issue.repository.pulls) == 1
    assert [request.step for request in world.model.requests].count(0) == 1
