"""The embedded service's own memory, with two runs going, over 200 whole runs, with a model and with none."""

import tempfile
from pathlib import Path

from tests.world import World

RUNS, BATCH = 200, 20


def megabytes(process, field):
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"\n{field}:")[1].split()[0]) / 1024


def measure(label, wire, target):
    with tempfile.TemporaryDirectory() as name, World(Path(name), wire=wire) as world:
        world.patience = 1200
        world.start()
        readings = []
        for _ in range(RUNS // BATCH):
            repository = world.repository()
            for _ in range(BATCH):
                world.labelled_issue(repository=repository, settle=False)
            world.settle()
            assert len(repository.pulls) == BATCH
            readings.append(round(megabytes(world.server, "VmRSS")))
        print(
            f"{label}: peak with two runs going: {megabytes(world.server, 'VmHWM'):.0f} MB (target {target})"
        )
        print(f"{label}: after each {BATCH} runs, in MB: {readings}", flush=True)


def main():
    measure("with a model", "anthropic", 220)
    measure("with none", None, 150)
