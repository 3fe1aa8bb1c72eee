"""The same teammate, on a ticket."""

from tests.fakes.jira.site import BOT
from tests.fakes.model import ask, bash, say
from tests.github.test_teammate import NOTE, review_with_three_threads, subjects
from tests.jira import stories
from tests.world import DONE, FIX, REPORT, wait_for

service, world = stories.mostly_cloud, stories.world


def test_from_a_question_to_the_merge(world):
    site, ticket = world.site, world.ticket(ask("Is the extra one a fee?"), kind="merging", by="stranger")
    asker, us = site.mention("asker"), site.mention(BOT)
    world.model.script(say(f"It adds one at `shop.py:2`, {site.mention('approver')}."), plan=True)
    world.say(ticket, f"{us} why?", by="stranger")
    assert world.model.requests == []
    world.say(ticket, f"{us} why is {{{{{{}}total(prices){{}}}}}} 6, {{*}}not 5{{*}}?")
    assert "`total(prices)` 6, *not 5*?" in world.model.requests[-1].prompt
    (answer,) = ticket.notices
    assert answer.startswith(asker) and "{{shop.py:2}}" in answer and ticket.statuses == ["To Do"]

    world.say(ticket, "{{{}/fixbox fix{}}}")
    assert "It adds one at" in world.model.requests[-1].prompt
    world.say(ticket, "THE-REPORTERS-REPLY", by="stranger")
    assert "a fee?" in ticket.notices[1] and "The reporter has replied" in ticket.notices[2]

    thinking = world.model.hold(2)
    world.model.script(
        FIX, NOTE, DONE, bash("rm notes.txt"), say("Subject: Drop the stray 1\n\nIt was a slip.")
    )
    ticket.comment("yes")
    thinking.wait()
    ticket.edit(f"{REPORT} It is urgent.", by="developer")
    ticket.comment("/fixbox fix STOP, leave no notes.txt", by="developer")
    wait_for(lambda: "Noted." in ticket.replies[-1])
    thinking.release()
    world.settle()
    (pull,) = ticket.repository.pulls
    assert all(map(world.model.saw, ("THE-REPORTERS-REPLY", "It is urgent.", "STOP, leave no notes.txt")))
    assert (subjects(pull), pull.read("notes.txt")) == ([f"{ticket.key} Drop the stray 1"], None)

    review_with_three_threads(world, pull)
    pull.approve()
    world.settle()
    assert pull.merged and ticket.status == "Done"
    assert "ready for review" in ticket.notices[3] and "was merged" in ticket.notices[4]
    assert [each.startswith(asker) for each in ticket.notices] == [True] * 5


def test_a_command_in_a_new_tickets_description(world):
    ticket = world.ticket(ask("Is it a fee?"), description=f"{REPORT}\n\n/fixbox fix")
    world.settle()
    world.model.script(say("No idea."))
    world.say(ticket, "It is a slip.", by="developer")
    assert world.model.saw("It is a slip.") and len(world.runs(ticket.repository)) == 2
