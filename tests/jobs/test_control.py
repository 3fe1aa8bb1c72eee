"""An operator's hold on a running service: pausing a repository, budgets, and the record of it all."""

import getpass
import socket
import threading
from http.server import ThreadingHTTPServer

import pytest

from tests.dashboard.site import Site
from tests.github.test_teammate import SECRET, Chat
from tests.world import DONE, FIX, wait_for


def test_a_paused_repository_goes_on_and_its_merge_names_who_approved(world):
    repository = world.repository()
    world.store.facts.set_paused(True, repository.full_name)
    issue = world.labelled_issue(repository=repository, settle=False)
    wait_for(lambda: "is paused" in "".join(each.body for each in issue.bot_comments), seconds=60)
    assert (world.run(repository).state, world.model.requests) == ("queued", [])
    assert world.cli("resume", "--repository", repository.full_name).returncode == 0
    world.settle()

    (pull,) = repository.pulls
    with world.hub.deliveries.dropped():  # so that Fixbox first hears of it once it is merged
        pull.approve(by="reviewer")
    pull.merge(by="maintainer")
    world.settle()
    records = [each for each in world.store.audit.records() if each["repository"] == repository.full_name]
    acts = [(each["action"], each["actor"], each["via"]) for each in records if each["actor"]]
    assert acts == [
        ("request", "maintainer", "github"),
        ("resume", "the operator", "cli"),
        ("approve_merge", "reviewer", "github"),
        ("merge", "maintainer", "github"),
    ]
    assert records[-2]["text"] == f"maintainer merged {pull.head}; approved by reviewer."


@pytest.fixture
def chat():
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.heard, server.outages = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_the_installations_budget_warns_and_then_stops_every_repository(own_world, chat):
    config = (
        f'notify = {{ url = "http://127.0.0.1:{chat.server_port}/hook", secret = "{SECRET}" }}\n'
        "budgets = { installation_month_tokens = 100_000 }\n"
    )
    world = own_world(config=config).start()
    assert world.labelled_issue(FIX.using(1000, 0), DONE.using(84_000, 0)).repository.pulls
    assert "The installation has used 85,000 of its 100,000 tokens for the month" in world.log

    loosened = world.repository({".fixbox.toml": "budgets.installation_month_tokens = 9_000_000"})
    world.labelled_issue(FIX.using(20_000, 0), repository=loosened)
    stopped = world.run(loosened)
    assert "raise budgets.installation_month_tokens" in stopped.reason
    world.cli("retry", stopped.id, env={"SUDO_USER": "dana"})
    world.settle()
    assert len(world.runs(loosened)) == 2 and len(world.model.requests) == 3
    assert [each["event"] for each in chat.heard if "budget" in each] == ["budget_warning", "budget_spent"]
    (retried,) = world.json("audit", "--actor", "dana")
    assert retried["account"].startswith(f"{getpass.getuser()}@{socket.gethostname()} (SUDO_USER dana)")
    world.stop()
    with Site(world.home, budgets={"installation_month_tokens": 100_000}) as site:
        assert "Spent The installation has used 105,000" in site.operator().open("/overview").text
