"""What goes wrong in `tests.chaos`. Each fault is a generator, which yields the seconds that it lasts."""

import signal
import subprocess
from contextlib import suppress

from tests.damage import WAYS
from tests.small_disk import fill, free_up

LEASE = 6
CACHES = (
    *(f"{name}/[!.]*" for name in ("mirrors", "checkouts", "layers", "toolchains")),
    *(f"sandbox/{name}/[!.]*" for name in ("roots", "programs")),
    *(f"checkouts/*/{name}-*" for name in ("survey", "baseline")),
)


class Process:
    """A server or a worker. Each has a home of its own, as on a machine of its own."""

    def __init__(self, world, home, *arguments):
        self.world, self.home, self.arguments = world, home, arguments
        self.start()

    def start(self):
        self.process = self.world.spawn(*self.arguments, env={"FIXBOX_HOME": str(self.home)})

    def kill(self):
        self.process.kill()
        self.process.wait()

    def supervise(self):
        """As systemd would: one that started while the database was down has exited."""
        if self.process.poll() is not None:
            self.start()

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()


class Faults:
    ALONE = "restored from a backup"
    """No operator restores onto a full disk, or into a database that is down."""

    def __init__(self, world, repositories, dice, server, workers, database=None, broker=None):
        self.world, self.repositories, self.dice, self.database = world, repositories, dice, database
        self.processes, self.working = [server, *workers], workers or [server]
        self.by_name = {
            "GitHub 5xx": self.github_fails,
            "model 5xx": self.model_fails,
            "server killed": lambda: killed(server),
            "server frozen": lambda: frozen(server),
            "disk full": self.disk_fills,
            "caches damaged": self.caches_are_damaged,
            self.ALONE: self.restore,
        }
        if workers:
            self.by_name |= {
                "worker killed": lambda: killed(dice.choice(workers)),
                "worker frozen": lambda: frozen(dice.choice(workers)),
                "database restarted": lambda: restarted(database),
                "broker wiped": lambda: restarted(broker),
            }

    def github_fails(self):
        self.world.hub.faults.at_random(self.dice.random(), 0.2)
        yield 4
        self.world.hub.faults.clear()

    def model_fails(self):
        self.world.model.fail(self.dice.choice([500, 503, 529]), times=None)
        yield 6
        self.world.model.recover()

    def disk_fills(self):
        home = self.dice.choice(self.working).home
        fill(home)
        yield 3
        free_up(home)

    def caches_are_damaged(self):
        """One of each kind in every home, in use or not. What is still being built has a suffix."""
        for _ in range(10):
            if not any(next(each.home.glob("layers/*/.seal"), None) for each in self.working):
                yield 0.5
        for process in self.working:
            for pattern in CACHES:
                with suppress(IndexError, OSError):  # there is none yet, or it has just been removed
                    found = [each for each in process.home.glob(pattern) if each.suffix in ("", ".git")]
                    self.dice.choice(WAYS)(self.dice.choice(sorted(found)), self.dice)
        yield 0

    def restore(self):
        """As the manual says. The backup is old enough to lack a pull request, if one is on its way."""
        world, backup = self.world, self.world.folder / f"backup-{self.dice.random()}"
        if self.database:
            self.postgresql("pg_dump", "-Fc", "-f", backup)
        else:
            self.fixbox("backup", backup)
        known = self.pulls()
        for _ in range(10):
            if self.pulls() == known:
                yield 0.5
        for process in self.processes:
            process.kill()
        world.store.database.engine.dispose()
        if self.database:
            self.postgresql("psql", "-c", "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
            self.postgresql("pg_restore", backup)
        else:
            self.fixbox("restore", backup)
        backup.unlink()
        for replaced in world.home.glob("fixbox.db.*"):
            replaced.unlink()

    def pulls(self):
        return sum(len(each.pulls) for each in self.repositories)

    def fixbox(self, *arguments):
        done = self.world.cli(*arguments)
        assert done.returncode == 0, done.stderr

    def postgresql(self, program, *arguments):
        command = [self.database.program(program), "-d", self.database.url, *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def killed(process):
    process.kill()
    yield 0


def frozen(process):
    victim = process.process
    victim.send_signal(signal.SIGSTOP)
    yield LEASE + 2
    victim.send_signal(signal.SIGCONT)


def restarted(server):
    server.crash()
    yield 1
    server.start()
