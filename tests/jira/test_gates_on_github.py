"""A ticket's pull request is no way round the ticket's approvers, nor a window on what it holds."""

import pytest

from tests.fakes.jira.connected import connected
from tests.fakes.model import bash, say


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with connected(tmp_path_factory.mktemp("jira"), "cloud") as world:
        yield world.start()


@pytest.mark.parametrize("private", [True, False], ids=["private", "public"])
def test_a_held_follow_up_is_approved_on_the_ticket(world, private):
    ticket = world.ticket(private=private)
    ticket.label()
    world.settle()
    (pull,) = ticket.repository.pulls
    world.command(pull, "/fixbox fix Add instructions", bash("echo HELD-WORDS > AGENTS.md"), say("Added."))
    assert ("HELD-WORDS" in pull.status) == private and "waits for approval" in pull.status
    assert "on the ticket" in world.command(pull, "/fixbox approve", by="reviewer")
    assert len(pull.commits) == 1

    world.say(ticket, "/fixbox approve", by="approver")
    assert len(pull.commits) == 2
