import hmac
import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from pipeline.config.settings import Settings
from pipeline.github.client.connection import GitHub
from pipeline.github.payloads import Ignored, parse
from tests.fakes.github.emulate import Emulate
from tests.fakes.model import ModelServer, edit, say, write
from tests.github.client.story import commit_on

pytestmark = pytest.mark.full


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.put((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = queue.Queue()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_client_and_parser_work_with_a_github_that_we_did_not_write(receiver, mirror, tmp_path):
    with Emulate({"src/cart.py": "total = 1\n"}, f"http://127.0.0.1:{receiver.server_port}/") as emulate:

        def next_event(kind):
            while True:
                headers, body = receiver.received.get(timeout=60)
                signature = hmac.new(emulate.git.app.webhook_secret.encode(), body, "sha256").hexdigest()
                assert headers["X-Hub-Signature-256"] == f"sha256={signature}"
                event = parse(headers["X-GitHub-Event"], json.loads(body))
                if not isinstance(event, Ignored) and event.kind == kind:
                    return event

        emulate.call("POST", "/issues", title="Wrong total", body="It should be 2.")
        emulate.call("POST", "/issues/1/labels", labels=["fixbox"])
        event = next_event("issue_labelled")
        github = GitHub(Settings(home=tmp_path, github=emulate.git.settings(api_url=emulate.url)))
        client = github.repository(event.repository.full_name, event.installation_id, event.repository.id)

        assert github.identity().login == emulate.git.bot
        assert list(filter(client.can_write, ["maintainer", "reviewer", "nobody"])) == [
            "maintainer",
            "reviewer",
        ]
        assert client.issues.get(1).body == event.subject.body
        assert client.issues.last_edits(1) == []
        client.issues.ensure_comment(1, "status", "Working.")
        client.issues.ensure_comment(1, "status", "Done.")
        assert [each.body.splitlines()[1] for each in client.issues.comments(1)] == ["Done."]

        head = commit_on(mirror, client.remote(write=True), {"src/cart.py": "total = 2\n"})
        for conclusion in (None, "success"):
            pull = client.pulls.ensure(branch="fixbox/1", base="main", title="Fix", body="Fixes #1")
            client.checks.ensure("proof", head, conclusion=conclusion, title="Proof", summary="-")
        assert (pull.number, pull.head_sha) == (2, head)
        assert [(each.name, each.state) for each in client.checks.of(head)] == [("proof", "passed")]

        emulate.call("POST", "/pulls/2/reviews", by="reviewer", event="APPROVE")
        assert next_event("review_submitted").state == client.pulls.reviews(2)[0].state == "approved"
        assert client.pulls.merge(2, head) == client.pulls.get(2).merge_commit


CART = "def total(prices):\n    return sum(prices[1:])\n"
CART_TEST = """import unittest
from cart import total

class Total(unittest.TestCase):
    def test_every_price_counts(self):
        self.assertEqual(total([1, 2]), 3)
"""


def eventually(look, log):
    deadline = time.monotonic() + 240
    while not (seen := look()):
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)
    return seen


@contextmanager
def serving(port, env, log):
    command = [Path(sys.executable).with_name("fixbox"), "serve", "--port", str(port)]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=os.environ | env, stderr=output, stdout=output) as server,
    ):
        try:
            eventually(lambda: "Listening on" in log.read_text() or server.poll() is not None, log)
            assert server.poll() is None, log.read_text()
            yield
        finally:
            server.terminate()


def test_a_label_becomes_a_proven_pull_request(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    files = {"cart.py": CART, ".fixbox.toml": 'setup = ""\ntest = "python3 -m unittest"\n'}
    log = tmp_path / "serve.log"
    with Emulate(files, f"http://127.0.0.1:{port}/webhooks/github") as emulate, ModelServer() as model:
        model.script(write("test_cart.py", CART_TEST), edit("cart.py", "[1:]", ""), say("It skipped one."))
        own = {"FIXBOX_HOME": str(tmp_path / "home"), "FIXBOX_SANDBOX__BACKEND": "bubblewrap"}

        def checks(head):
            runs = emulate.call("GET", f"/commits/{head}/check-runs")["check_runs"]
            return {run["name"]: (run["conclusion"], run["output"]["title"]) for run in runs}

        with serving(port, emulate.env() | model.env() | own, log):
            emulate.call("POST", "/issues", title="The total is too low", body="The first price is lost.")
            emulate.call("POST", "/issues/1/labels", labels=["fixbox"])
            [pull] = eventually(lambda: emulate.call("GET", "/pulls"), log)
            head = pull["head"]["sha"]
            eventually(lambda: {"fixbox/proof", "fixbox/review"} <= set(checks(head)), log)
            assert checks(head)["fixbox/proof"] == ("success", "Proven")
            assert checks(head)["fixbox/review"][0] is None

            emulate.call("POST", "/pulls/2/reviews", by="reviewer", event="APPROVE")
            eventually(lambda: checks(head)["fixbox/review"][0] == "success", log)

        assert emulate.repository.read("cart.py", head) == CART.replace("[1:]", "")
        assert "test_every_price_counts" in pull["body"]
        assert len(emulate.call("GET", "/issues/1/comments")) == 1
