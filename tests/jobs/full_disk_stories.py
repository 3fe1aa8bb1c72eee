"""Stories in which the home folder is a small disk of its own. `test_disk.py` starts them."""

import random
from pathlib import Path

from pipeline.disk import FULL
from tests.damage import emptied
from tests.fakes.model import ModelServer
from tests.repos import Repo
from tests.small_disk import fill, free_up
from tests.world import DONE, FIX, REPORT, SHOP, Installation, World, wait_for


def a_service(folder):
    with World(Path(folder)) as world:
        model = world.start().model
        first, last = model.hold(0), model.hold(1)
        issue = world.labelled_issue(settle=False)
        first.wait()
        (worker,) = world.store.facts.all("worker").values()
        assert 0 < worker["free_bytes"] < worker["total_bytes"] and not worker["short"]

        # The test that shows the bug is emptied under the fixer. That must not become part of its patch.
        emptied(next(world.home.glob("checkouts/*/data/test_shop.py")), random.Random(1))
        first.release()
        last.wait()
        fill(world.home)
        last.release()
        wait_for(lambda: FULL in issue.status, lambda: f"the issue to be told:\n{world.log}")
        assert not issue.repository.pulls
        wait_for(lambda: all(each["short"] for each in world.store.facts.all("worker").values()))
        free_up(world.home)

        (pull,) = wait_for(lambda: issue.repository.pulls, lambda: f"a pull request:\n{world.log}")
        world.settle()
        assert pull.read("test_shop.py") == SHOP["test_shop.py"]
        assert world.run(issue.repository).proof.verdict == "proven"
        assert FULL not in issue.status and "Traceback" not in world.log, world.log


def a_command(folder):
    """The disk is full from the start. Later it fills up again, while the fixer works."""
    shop = Repo(Path(folder, "shop"), SHOP)
    with ModelServer() as model:
        fixbox = Installation(folder, model.env())
        model.script(FIX, DONE)
        last = model.hold(1)
        fill(fixbox.home)
        command = fixbox.spawn("fix", shop.path, "--issue", REPORT, env={"COLUMNS": "500"})

        def is_waiting(times):
            assert command.poll() is None, fixbox.log
            return fixbox.log.count("Free some space") >= times

        try:
            wait_for(lambda: is_waiting(1), lambda: fixbox.log)
            free_up(fixbox.home)
            last.wait()
            fill(fixbox.home)
            last.release()
            wait_for(lambda: is_waiting(2), lambda: fixbox.log)
            free_up(fixbox.home)
            assert command.wait(180) == 0 and "proven" in fixbox.log, fixbox.log
        finally:
            command.kill()
