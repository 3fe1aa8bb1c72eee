"""Where Jira lists approvers, no other front end is a way round them."""

from tests.fakes.jira.connected import connected
from tests.fakes.model import bash, say
from tests.requests.front_ends import signed_in


def test_a_held_patch_is_decided_on_the_ticket_or_by_the_operator(tmp_path):
    with connected(tmp_path, "cloud") as world:
        ticket = world.start().ticket()
        ticket.label()
        world.settle()
        (pull,) = ticket.repository.pulls
        world.command(pull, "/fixbox fix Add instructions", bash("echo Words > AGENTS.md"), say("Added."))
        held = world.run(ticket.repository)

        world.say(ticket, "/fixbox reject", by="developer")
        assert "You may not decide this" in ticket.replies[-1]
        for verb in ("reject", "retry"):
            assert "on the ticket" in world.command(pull, f"/fixbox {verb}", by="reviewer")
        with signed_in(world, "reviewer") as reviewer:
            page = reviewer.open(held)
            assert page.decisions == [] and "decided on the ticket" in page.text
            form = page.forms["logout"][1] | {"digest": held.digest, "state": held.state, "text": "No."}
            for action in ("approve", "reject", "request_changes", "cancel", "retry"):
                answer = reviewer.http.post(f"/runs/{held.id}/decision", data=form | {"action": action})
                assert answer.status_code == 409
        assert world.run(ticket.repository).state == "awaiting_publish"

        assert world.json("reject", held.id)["state"] == "closed"
