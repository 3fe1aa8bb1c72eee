"""The scenario harness: the real `fixbox` command, between a fake GitHub and a scripted model."""

import hmac
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
from sqlalchemy import select

from pipeline.config.settings import Settings
from pipeline.store.store import Store
from pipeline.store.tables import deliveries, jobs
from tests.fakes.github import FakeGitHub
from tests.fakes.model import ModelServer, bash, say
from tests.pace import POLL_SECONDS

FIXBOX = str(Path(sys.executable).with_name("fixbox"))
TASK_SECRET = "made-up-task-secret"

SHOP = {
    "shop.py": "def total(prices):\n    return sum(prices) + 1\n\n\n"
    "def count(prices):\n    return len(prices)\n",
    "test_shop.py": (
        "import unittest\n\nimport shop\n\n\nclass Shop(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(shop.total([2, 3]), 5)\n\n"
        "    def test_count(self):\n        self.assertEqual(shop.count([2, 3]), 2)\n"
    ),
}
"""One bug, and one test that shows it."""
FIX = bash("sed -i 's/ + 1$//' shop.py")
DONE = say("The total had a stray `+ 1`. I removed it.")
SUBJECT = "Fix total in shop.py"
"""Of that fix's commit: read off the patch, since the model names none."""
TITLE, REPORT = "Totals are one too high", "total([2, 3]) gives 6."

# A test picks its policy by its repository's name, so that most can share one running service.
CONFIG = """
[repositories."*/merging-*"]
gates.merge = true
[repositories."*/healing-*"]
healing = { pull_requests = true, default_branch = true }
[repositories."*/*verifying-*"]
verify.pull_requests = "always"
[repositories."*/nesting-*"]
git_dependencies = ["*"]
[repositories."*/limited-*"]
budgets = { runs_per_subject_hour = 2, runs_per_repository_hour = 3 }
"""
OWN_MODEL = """
[repositories."*/own-model-*"]
model = { name = "openai:its-own", effort = "low", fallback = "openai:spare" }
"""
"""For the shared service alone, since one with no model server would refuse to start on it."""


def wait_for(condition, what="a condition", seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what() if callable(what) else what}"
        time.sleep(POLL_SECONDS)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Installation:
    """A FIXBOX_HOME and the command that uses it."""

    command_seconds = 500

    def __init__(self, folder, env=None, config=""):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "config.toml").write_text(config)
        own = {"FIXBOX_HOME": str(self.home), "FIXBOX_SANDBOX__BACKEND": "bubblewrap"}
        self.env = {**os.environ, **own, **(env or {})}
        self._store = None

    def cli(self, *args, env=None, cwd=None, stdin=None):
        return subprocess.run(
            [FIXBOX, *map(str, args)],
            env=self.env | (env or {}),
            cwd=cwd or self.folder,
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=self.command_seconds,
        )

    def json(self, *args, status=0, **more):
        done = self.cli(*args, "--json", **more)
        assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return json.loads(done.stdout)

    def spawn(self, *args, env=None, log="log"):
        with (self.folder / log).open("ab") as output:
            return subprocess.Popen(
                [FIXBOX, *map(str, args)],
                env=self.env | (env or {}),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    @property
    def store(self):
        """For reading what the service knows, more cheaply than through the command."""
        if self._store is None:
            self._store = Store(Settings(home=self.home, database_url=self.env.get("FIXBOX_DATABASE_URL")))
        return self._store


class World(Installation):
    """`fixbox serve`, connected. With `wire=None` there is no model, so the search fixer runs."""

    patience = 180

    def __init__(self, folder, env=None, config="", *, wire="chat", hub=None):
        self._stack = ExitStack()
        self.hub = self._stack.enter_context(hub or FakeGitHub())
        self.model = self._stack.enter_context(ModelServer())
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.server = None
        self._names = itertools.count(1)
        own = {
            "FIXBOX_PUBLIC_URL": self.url,
            "FIXBOX_TASK__SECRET": TASK_SECRET,
            "FIXBOX_TASK__REPOSITORIES": "acme/*",
            "FIXBOX_WORKER__RETRY_SECONDS": "0.1",
            "FIXBOX_WORKER__SWEEP_SECONDS": "0.2",
        }
        connected = self.hub.env() | (self.model.env(wire) if wire else {})
        super().__init__(folder, own | connected | (env or {}), config + CONFIG)
        self.hub.deliveries.url = f"{self.url}/webhooks/github"

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        if self._store:
            self._store.database.engine.dispose()
        self._stack.__exit__(*error)

    def start(self, *options):
        self.server = self.spawn("serve", "--port", self.port, *options)
        wait_for(self.ready, lambda: f"the service to be ready:\n{self.log}", self.patience)
        return self

    def ready(self):
        assert self.server.poll() is None, self.log
        try:
            return httpx.get(f"{self.url}/readyz", trust_env=False, verify=False).status_code == 200
        except httpx.TransportError:
            return False

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if self.server is None:
            return None
        server, self.server = self.server, None
        server.send_signal(how)
        try:
            return server.wait(60)
        finally:
            server.kill()

    def kill(self):
        self.stop(signal.SIGKILL)

    def repository(self, files=None, *, name="shop", **more):
        """A new repository on the fake GitHub: the shop, with these files added."""
        files = files if "source" in more else SHOP | (files or {})
        return self.hub.repository(f"acme/{name}-{next(self._names)}", files, **more)

    def labelled_issue(self, *steps, repository=None, title=TITLE, body=REPORT, settle=True):
        """A maintainer labels an issue, and the model answers with these steps, or with the fix."""
        self.model.script(*(steps or (FIX, DONE)))
        issue = (repository or self.repository()).open_issue(title, body)
        issue.label()
        if settle:
            self.settle()
        return issue

    def fixed_issue(self, **more):
        """The pull request that came of a labelled issue."""
        issue = self.labelled_issue(**more)
        assert issue.repository.pulls, f"{self.run(issue.repository).reason}\n{self.log[-3000:]}"
        return issue.repository.pulls[-1]

    def command(self, subject, text, *steps, by="maintainer"):
        """Someone comments, and the model answers with these steps. Returns any reply from Fixbox."""
        if steps:
            self.model.script(*steps)
        earlier = len(subject.replies)
        subject.comment(text, by=by)
        self.settle()
        return "".join(subject.replies[earlier:])

    def task(self, body, *, secret=TASK_SECRET, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        signed = {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), content, "sha256").hexdigest()}
        url = f"{self.url}/webhooks/task"
        return httpx.post(
            url, content=content, headers=signed | (headers or {}), trust_env=False, verify=False, timeout=60
        )

    def settle(self):
        """Wait until every event has been delivered and acted on, and all that it started rests."""

        def at_rest():
            sent = len(self.hub.deliveries.log)
            return (
                self.hub.deliveries.idle
                and not self.busy()
                and self.hub.deliveries.idle
                and sent == len(self.hub.deliveries.log)
            )

        wait_for(at_rest, lambda: f"{self.busy()} to be done:\n{self.log[-5000:]}", self.patience)

    def busy(self):
        soon = (jobs.c.due_at < time.time() + 5) | (jobs.c.failures > 0)
        with self.store.database.read() as connection:
            return connection.execute(select(jobs).where(jobs.c.kind != "timer", soon)).all()

    def runs(self, repository):
        """Oldest first."""
        return [run for run, _ in reversed(self.store.runs.newest(repositories=[repository.full_name]))]

    def run(self, repository):
        runs = self.runs(repository)
        assert runs, f"No run was started: {self.outcomes(repository)}"
        return runs[-1]

    def outcomes(self, repository):
        """What came of each of the repository's deliveries, oldest first, as `event: reason`."""
        query = (
            select(deliveries).filter_by(repository=repository.full_name).order_by(deliveries.c.received_at)
        )
        with self.store.database.read() as connection:
            return [f"{row.event}: {row.reason}" for row in connection.execute(query)]
