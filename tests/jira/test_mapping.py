"""Which repository a ticket belongs to, and what follows from that."""

from tests.fakes.jira.connected import connected
from tests.jira import stories
from tests.jira.stories import NOTHING, labelled, planned
from tests.world import SHOP

service, world = stories.mostly_cloud, stories.world


def test_a_ticket_that_leads_elsewhere_has_one_open_change(world):
    ticket, other = planned(world, NOTHING), world.ticket(NOTHING)
    first, ticket.components = ticket.components, other.components
    world.say(ticket, "/fixbox fix")
    world.say(ticket, "/fixbox cancel")
    world.say(ticket, "/fixbox retry")
    assert [f"now leads to {other.repository.full_name}" in reply for reply in ticket.replies] == [True, True]

    world.cli("retry", world.run(ticket.repository).id)
    world.settle()
    assert "now leads to" in world.run(ticket.repository).reason

    world.say(ticket, "/fixbox fix")
    ticket.components = first
    world.say(ticket, "/fixbox plan")
    changes = world.store.changes.all_on_subject(f"jira:{ticket.id}")
    assert [change.state for change in changes] == ["open", "closed", "closed"]
    assert changes[1].repository.name == other.repository.full_name
    assert "A plan waits" in ticket.status_comment


def test_retry_keeps_to_the_rate_limit(world):
    ticket = labelled(world, NOTHING, kind="limited")
    for _ in range(2):
        world.say(ticket, "/fixbox retry")
    assert len(world.runs(ticket.repository)) == 2
    assert "2 runs within an hour" in ticket.replies[0]


def test_deliveries_are_listed_under_the_tickets_repository(world):
    ticket = world.ticket(NOTHING)
    world.say(ticket, "/fixbox fix", by="stranger")
    world.say(ticket, "/fixbox fix")
    listed = [
        each for each in world.store.deliveries.recent() if each.repository == ticket.repository.full_name
    ]
    assert [each.state for each in listed if each.event == "ticket_commented"] == ["done", "ignored"]


def test_doctor_looks_for_each_mapped_repository(tmp_path):
    projects = {"SHOP": {"repository": "acme/shop", "components": {"Billing": "acme/biling"}}}
    with connected(tmp_path, "cloud", projects=projects) as world:
        world.hub.repository("acme/shop", SHOP)
        checks = world.json("doctor", status=4)["checks"]
    found = {check["name"]: check["status"] for check in checks if check["part"] == "jira"}
    assert (found["acme/shop"], found["acme/biling"]) == ("ok", "failed")
