"""What a microVM costs. As root: tests/firecracker/run tests/benchmarks/firecracker.py

That script finds or emulates a host and runs pytest in it, so this has a test's shape.
"""

import time
from contextlib import closing
from statistics import median

import pytest

from pipeline.sandbox.backend import GuestRequest
from pipeline.sandbox.cell import Cell
from pipeline.sandbox.firecracker.snapshots import Snapshots
from pipeline.sandbox.images.store import ImageStore
from pipeline.sandbox.sandboxes import Sandboxes
from tests.benchmarks.backends import costs, repository, succeed
from tests.sandbox.backends import CAPS, settings_for


@pytest.mark.firecracker
@pytest.mark.timeout(1800)
def test_costs(tmp_path):
    settings = settings_for("firecracker", tmp_path / "home")
    sandboxes, images = Sandboxes(settings), ImageStore(settings)
    print(costs(sandboxes, repository(tmp_path / "repository", 100), CAPS, rounds=3))

    snapshots = Snapshots(settings.sandbox, settings.home / "sandbox", images.kernel_link)
    request = GuestRequest(images.find("default"), None, None, CAPS, lambda: None)
    cold, restored = [], []
    for _ in range(3):
        with closing(Cell(settings.home / "sandbox/live")) as cell:
            began = time.perf_counter()
            snapshots.boot(request, cell)
            cold.append(time.perf_counter() - began)
        began = time.perf_counter()
        with sandboxes.start(checkout=None, layer=None, caps=CAPS) as sandbox:
            restored.append(time.perf_counter() - began)
            succeed(sandbox, "true")
    print(
        f"To the guest's first answer: cold boot {median(cold):.2f} s, restore {median(restored):.2f} s, "
        f"{median(cold) / median(restored):.1f} times sooner (target 7)"
    )
