"""From a webhook to a proven pull request, with every sandbox a real microVM."""

import pytest

from tests.fakes.model import bash
from tests.fakes.registries import Registries
from tests.sandbox.backends import CAPS, settings_for
from tests.world import DONE, FIX, SHOP, World, wait_for

CONFIG = """
[sandbox]
image_folder = "{images}"
answer_seconds = 300
probe_seconds = 300
[caps]
cpus = {caps.cpus}
memory_mb = 320
scratch_mb = 128
command_seconds = 150
[worker]
lease_seconds = 600
"""
FILES = {
    "requirements.txt": "dep\n",
    "shop.py": f"import dep\n\nassert dep.VALUE == 42\n\n\n{SHOP['shop.py']}",
}


@pytest.mark.firecracker
@pytest.mark.timeout(3000)
def test_a_labelled_issue_is_fixed_and_proved_in_microvms(tmp_path):
    images = settings_for("firecracker", tmp_path / "home").sandbox.image_folder
    with Registries() as registries:
        wheel = registries.add_wheel("dep")
        env = registries.env() | {
            "FIXBOX_SANDBOX__BACKEND": "firecracker",
            "FIXBOX_WORKER__SWEEP_SECONDS": "5",
        }
        with World(tmp_path, env, CONFIG.format(images=images, caps=CAPS)) as world:

            def jails():
                return set(world.home.glob("sandbox/live/*/firecracker*"))

            def fix(_):
                fixers.update(jails())
                return FIX

            fixers, others = set(), set()
            world.patience = 2400
            world.start()
            issue = world.labelled_issue(
                bash("echo interfaces: $(ls /sys/class/net)"),
                fix,
                DONE,
                repository=world.repository(FILES),
                settle=False,
            )

            def ended():
                others.update(jails() - fixers if fixers else ())
                return world.runs(issue.repository) and not world.busy()

            wait_for(ended, lambda: world.log[-5000:], world.patience)
            run = world.run(issue.repository)
            outcome = run.state, run.proof and run.proof.verdict, run.sandbox and run.sandbox.backend
            assert outcome == ("in_review", "proven", "firecracker"), f"{run}\n{world.log[-5000:]}"
            (pull,) = issue.repository.pulls
            assert " + 1" not in issue.repository.read("shop.py", pull.head)
            assert registries.downloads(wheel) == 1
            assert world.model.saw("interfaces: lo")
            assert len(fixers) == 1 and others, "the proof had no VM of its own"
            assert jails() == set()
            print(f"Seconds by phase: {run.seconds}")
