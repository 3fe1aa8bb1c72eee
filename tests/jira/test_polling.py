"""A site that cannot reach Fixbox, through an expired token and a restart."""

import json
from datetime import timedelta

import pytest

from tests.fakes.jira.connected import connected
from tests.fakes.model import say
from tests.world import wait_for


@pytest.mark.parametrize("dialect", ["cloud", "data_center"])
def test_polling_alone_serves_a_site_and_an_expired_token_loses_nothing(tmp_path, dialect):
    with connected(tmp_path, dialect, poll_seconds=0.5, requester_may_decide=False) as world:
        site = world.site
        site.webhook_url = None
        old = world.ticket(labels=["fixbox"])
        world.start()
        wait_for(lambda: world.store.facts.get("cursor", "jira:SHOP"))
        site.clock_offset = timedelta(minutes=3)  # Jira's clock need not agree with ours
        ticket = world.ticket()
        world.model.script(say("Remove the stray one."), plan=True)
        ticket.comment("/fixbox plan")
        wait_for(lambda: ticket.bot_comments and "A plan waits" in ticket.status_comment)
        ticket.comment("/fixbox approve")
        assert "may not decide" in wait_for(lambda: ticket.replies)[0]
        hold = world.model.hold(1)
        ticket.comment("/fixbox approve", by="approver")
        hold.wait()
        wait_for(lambda: "is working" in ticket.status_comment)

        site.expire_token()
        wait_for(lambda: "Jira rejected the token" in world.log)
        hold.release()
        wait_for(lambda: "set a new `jira.token`" in (world.run(ticket.repository).reason or ""))
        world.stop()
        assert [status for *_, status in site.requests].count(401) == 1
        assert ticket.repository.pulls == []

        missed = world.ticket(labels=["fixbox"])
        world.env["FIXBOX_JIRA"] = json.dumps(json.loads(world.env["FIXBOX_JIRA"]) | {"token": site.token})
        world.start()
        wait_for(lambda: (ticket.status, missed.status) == ("In Review", "In Review"))
        world.settle()
        assert [len(world.runs(each.repository)) for each in (old, ticket, missed)] == [0, 1, 1]
        assert len(ticket.repository.pulls) == 1
