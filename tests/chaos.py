"""Events, each delivered twice, while everything around them fails: python -m tests.chaos [--help]

It must end with no event lost, no duplicate pull request or comment, no wrong patch and no leaked sandbox.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from pipeline.errors import TryLater
from tests.chaos_faults import LEASE, Faults, Process
from tests.servers import PostgreSQL, Redis
from tests.small_disk import on_small_disks
from tests.world import DONE, FIX, REPORT, SHOP, TITLE, World, wait_for

POLL_SECONDS = 4
SETTINGS = {
    "FIXBOX_WORKER__LEASE_SECONDS": str(LEASE),
    "FIXBOX_WORKER__POLL_SECONDS": str(POLL_SECONDS),
    "FIXBOX_WORKER__RETRY_SECONDS": "0.5",
}
REPOSITORIES = 10
WORKERS = 3
EVENTS_PER_DECK = 33
"""A deck holds each kind of fault once."""
FAULTS_AT_ONCE = 2
FIXED = SHOP | {"shop.py": SHOP["shop.py"].replace(" + 1", "")}


class Chaos:
    def __init__(self, stack, folder, *, events, fleet, seed):
        self.dice, self.events, self.issues = random.Random(seed), events, []
        env, servers = dict(SETTINGS), []
        if fleet:
            servers = database, broker = stack.enter_context(PostgreSQL()), stack.enter_context(Redis())
            env |= {"FIXBOX_DATABASE_URL": database.url, "FIXBOX_BROKER_URL": broker.url}
        self.world = world = stack.enter_context(World(folder, env))
        server = Process(world, world.home, "serve", "--port", world.port, *["--no-worker"] * fleet)
        workers = [Process(world, home, "worker") for home in homes(folder, fleet)[1:]]
        self.processes = [server, *workers]
        for process in self.processes:
            stack.callback(process.stop)
        wait_for(
            lambda: "Worker ready" in world.log and world.store.facts.get("cursor", "github"),
            lambda: world.log,
        )
        self.repositories = [world.repository() for _ in range(min(REPOSITORIES, events // 3 or 1))]
        self.faults = Faults(world, self.repositories, self.dice, server, workers, *servers)
        self.lasting = {}
        """By name: each fault that is under way, and when it goes on."""
        world.hub.deliveries.duplicate = True
        world.model.script(FIX, DONE)

    def run(self, *, at_once):
        """Faults are spread evenly over the events, of which up to `at_once` are under way."""
        kinds, dealt = sorted(self.faults.by_name), Counter()
        decks = (self.dice.sample(kinds, len(kinds)) for _ in range(self.events // EVENTS_PER_DECK or 1))
        faults = [fault for deck in decks for fault in deck]
        self.deadline = time.monotonic() + 600 + 10 * self.events
        for number, fault in enumerate(faults, 1):
            self.wait_until(lambda fault=fault: self.may_begin(fault))
            while len(self.issues) < -(-number * self.events // len(faults)):
                self.wait_until(lambda: len(self.issues) - self.faults.pulls() < at_once)
                self.issues.append(issue := self.dice.choice(self.repositories).open_issue(TITLE, REPORT))
                issue.label()
            self.pass_time(self.dice.uniform(0.2, 1.5))
            self.lasting[fault] = self.faults.by_name[fault](), 0
            dealt[fault] += 1
            self.pass_time(0)
        self.wait_until(lambda: not self.lasting)
        self.settle()
        for process in self.processes:
            process.stop()
        return dealt, self.count()

    def may_begin(self, fault):
        if Faults.ALONE in (fault, *self.lasting):
            return not self.lasting and (fault != Faults.ALONE or self.serving())
        return fault not in self.lasting and len(self.lasting) < FAULTS_AT_ONCE

    def wait_until(self, condition):
        while not condition() and time.monotonic() < self.deadline:
            self.pass_time(0.2)

    def pass_time(self, seconds):
        time.sleep(seconds)
        for name, (fault, until) in list(self.lasting.items()):
            if time.monotonic() >= until:
                del self.lasting[name]
                if (lasts := next(fault, None)) is not None:
                    self.lasting[name] = fault, time.monotonic() + lasts
        for process in self.processes:
            process.supervise()

    def serving(self):
        with suppress(TryLater):
            alive = {name.rpartition(":")[2] for name in self.world.store.facts.all("worker")}
            return all(str(each.process.pid) in alive for each in self.faults.working)

    def settle(self):
        """Until a look for missed deliveries, begun after the last fault, has brought no more work."""
        world, calm_since = self.world, time.time()

        def at_rest():
            with suppress(TryLater):
                has_looked = world.store.facts.get("cursor", "github")["last"] > calm_since
                return has_looked and self.serving() and world.hub.deliveries.idle and not world.busy()

        self.wait_until(at_rest)

    def count(self):
        issues, every = self.issues, [pull for each in self.repositories for pull in each.pulls]
        pulls = [
            sum(f"Fixes #{issue.number}\n" in pull.body for pull in issue.repository.pulls)
            for issue in issues
        ]
        told = [any("Ready for review" in comment.body for comment in issue.bot_comments) for issue in issues]
        runs = [run for run, _ in self.world.store.runs.newest()]
        return {
            "events lost": self.events
            - sum(bool(count) and said for count, said in zip(pulls, told, strict=True)),
            "duplicate pull requests": len(every) - sum(map(bool, pulls)),
            "duplicate comments": sum(max(len(issue.bot_comments) - 1, 0) for issue in issues),
            "wrong patches": sum(any(pull.read(path) != FIXED[path] for path in FIXED) for pull in every),
            "wrong verdicts": sum(run.proof.verdict != "proven" for run in runs if run.proof),
            "leaked sandboxes": sum(len(list(each.home.glob("sandbox/live/*"))) for each in self.processes)
            + self.guests(),
        }

    def guests(self):
        found = 0
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                found += str(self.world.folder).encode() in file.read_bytes()
        return found


def homes(folder, fleet):
    return [folder / "home", *(folder / f"worker-{number}" for number in range(WORKERS * fleet))]


def chaos(folder, *, events, fleet, seed, at_once=12):
    """Each home is a small disk of its own, so that one can be filled."""
    settings = {"folder": folder, "events": events, "fleet": fleet, "seed": seed, "at_once": at_once}
    return on_small_disks(homes(folder, fleet), min(64 + events, 512), "tests.chaos:trial", **settings)


def trial(folder, *, at_once, **settings):
    with ExitStack() as stack:
        trial = Chaos(stack, Path(folder), **settings)
        dealt, counts = trial.run(at_once=at_once)
        stuck = [
            f"{run.state}: {run.reason}"
            for run, _ in trial.world.store.runs.newest()
            if run.state != "in_review"
        ]
    return dealt, counts, stuck


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["fleet", "embedded"])
    arguments, failed = parser.parse_args(), False
    for mode in [arguments.only] if arguments.only else ["fleet", "embedded"]:
        began = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="fixbox-chaos-") as folder:
            dealt, counts, stuck = chaos(
                Path(folder), events=arguments.events, fleet=mode == "fleet", seed=arguments.seed
            )
            print(
                f"{mode}: {arguments.events} events in {time.monotonic() - began:.0f} s, through", dict(dealt)
            )
            print(*(f"  {count} {name}" for name, count in counts.items()), *stuck, sep="\n", flush=True)
            if any(counts.values()):
                failed = True
                print(Path(folder, "log").read_text()[-20_000:])
    return failed


if __name__ == "__main__":
    sys.exit(main())
