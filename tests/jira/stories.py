"""The service, and the first moves, that the Jira scenarios share."""

import copy

import pytest

from tests.fakes.jira.connected import connected
from tests.fakes.jira.site import PERMISSIONS, WORKFLOW
from tests.fakes.model import say

PLAN = say("1. Remove the stray `+ 1`.")
NOTHING = say("I changed nothing.")
DIALECTS = ("cloud", "data_center")


def _service(request, tmp_path_factory):
    with connected(tmp_path_factory.mktemp("jira"), request.param) as world:
        yield world.start()


service = pytest.fixture(scope="module", params=DIALECTS)(_service)
mostly_cloud = pytest.fixture(
    scope="module", params=["cloud", pytest.param("data_center", marks=pytest.mark.slow)]
)(_service)
"""For stories in which the dialects differ little."""


@pytest.fixture
def world(service):
    world, site, logged = service, service.site, len(service.log)
    yield world
    site.webhook_url = f"{world.url}/webhooks/jira"
    try:
        world.model.release_all()
        world.settle()
    finally:
        problems = [*world.model.reset(), *site.problems]
        site.problems.clear()
        site.workflow = copy.deepcopy(WORKFLOW)
        site.projects["SHOP"].permissions = set(PERMISSIONS)
    assert not problems
    assert "Traceback" not in world.log[logged:], world.log[logged:]


def planned(world, *steps, by="asker", **fields):
    ticket = world.ticket(*steps, **fields)
    world.model.script(PLAN, plan=True)
    world.say(ticket, "/fixbox plan", by=by)
    assert world.state(ticket) == "awaiting_plan", world.run(ticket.repository).reason
    return ticket


def labelled(world, *steps, **fields):
    ticket = world.ticket(*steps, **fields)
    ticket.label()
    world.settle()
    return ticket


def all_on_github(world, ticket):
    """Every request that Fixbox made about the ticket's repository, and every commit message."""
    repository = ticket.repository
    requests = [str(request.body) for request in world.hub.requests(f".*/{repository.full_name}/.*")]
    return "\n".join([*requests, *(commit_message(pull) for pull in repository.pulls)])


def commit_message(pull):
    return pull.repository.bare.git("log", "--format=%B", pull.head)
