"""What is kept in Jira stays there."""

from tests.fakes.model import bash, say
from tests.jira import stories
from tests.jira.stories import NOTHING, all_on_github, labelled
from tests.world import FIX, REPORT, SUBJECT, TITLE

service, world = stories.service, stories.world


def test_a_secured_ticket_never_reaches_github(world):
    secured = labelled(world, security="Staff only")
    assert (world.runs(secured.repository), "security level" in secured.replies[0]) == ([], True)
    hold = world.model.hold(1)
    ticket = world.ticket()
    ticket.label()
    hold.wait()
    world.site.webhook_url = None
    ticket.secure()
    hold.release()
    world.settle()
    assert (world.state(ticket), list(ticket.repository.branches)) == ("closed", ["main"])
    assert TITLE not in all_on_github(world, ticket)


NAMED = say("Subject: Mend it for Northwind\n\nAs Northwind said, it was a stray one.")


def test_a_public_repository_gets_no_ticket_text(world):
    empty_folder = bash("mkdir Northwind")
    ticket = world.ticket(empty_folder, FIX, NAMED, private=False)
    ticket.attach("Northwind.pdf", b"%PDF", "application/pdf")
    world.say(ticket, "/fixbox fix")
    (pull,) = ticket.repository.pulls
    assert "As Northwind said" in ticket.status_comment
    assert "is left out of the patch" in ticket.status_comment
    world.model.script(
        empty_folder + bash("echo '# More.' >> shop.py"), say("Northwind will be glad."), when="Add a note"
    )
    pull.request_changes("Add a note.", inline=[("shop.py", 2, "Here.")])
    world.settle()
    assert len(pull.commits) == 2
    assert pull.title == f"{ticket.key} {SUBJECT}"
    written = all_on_github(world, ticket)
    assert "Proven" in written
    assert not any(words in written for words in (TITLE, REPORT, "Northwind"))


def test_policy_can_allow_ticket_text_in_public(world):
    (pull,) = labelled(world, FIX, NAMED, kind="open", private=False).repository.pulls
    assert "Northwind" in pull.title
    assert "stray" in pull.body


def test_a_security_level_set_later_reaches_every_change_of_the_ticket(world):
    ticket = labelled(world, kind="merging")
    ticket.repository.pulls[0].approve(by="reviewer")
    world.settle()
    ticket.transition("To Do")
    world.model.script(NOTHING)
    world.say(ticket, "/fixbox fix")
    ticket.secure()
    world.settle()
    changes = world.store.changes.all_on_subject(f"jira:{ticket.id}")
    assert [(each.state, each.ticket.secured) for each in changes] == [("open", True), ("merged", True)]


def test_a_comment_restricted_after_the_request_stops_the_run_and_reaches_no_later_one(world):
    ticket = world.ticket()
    ticket.attach("payroll.csv", b"WITHHELD salaries")
    ticket.comment("[^payroll.csv]", by="developer", role="Administrators")
    ticket.comment("It began on Tuesday.", by="developer")
    world.model.script(say("Ask Northwind."), plan=True)
    asking = world.say(ticket, "/fixbox plan as Northwind wants")
    assert world.model.saw("Northwind") and not world.model.saw("WITHHELD")
    assert "payroll" not in ticket.status_comment

    asking.role = "Administrators"
    world.say(ticket, "/fixbox approve")
    assert (world.state(ticket), list(ticket.repository.branches)) == ("closed", ["main"])
    assert "restricted or deleted" in ticket.status_comment

    world.say(ticket, "/fixbox fix")
    briefing = world.run(ticket.repository).brief.text
    assert (world.state(ticket), "Tuesday" in briefing, "Northwind" in briefing) == ("in_review", True, False)


def test_a_comment_restricted_while_the_fixer_works_stops_the_push(world):
    ticket, hold = world.ticket(), world.model.hold(1)
    comment = ticket.comment("It began on Tuesday.", by="developer")
    ticket.label()
    hold.wait()
    comment.role = "Administrators"
    hold.release()
    world.settle()
    assert (world.state(ticket), list(ticket.repository.branches)) == ("closed", ["main"])
