import copy
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from pipeline.jira.events import JiraEvent
from pipeline.jira.payloads import BadPayload, Ignored, parse
from tests.fakes.jira.site import Site

EVENT = TypeAdapter(JiraEvent)
AUTOMATION = {"key": "shop-1", "actor": "asker", "at": "2022-02-18T15:20:11.6+0530"}


@pytest.fixture(params=["cloud", "data_center"])
def site(request):
    return Site(request.param)


def bodies():
    found = [AUTOMATION]
    for site in (Site("cloud"), Site("data_center")):
        ticket = site.ticket("Totals", "Wrong", labels=["old"])
        ticket.label()
        ticket.comment("/fixbox fix")
        ticket.delete()
        found += [body for _, body in site.sent]
    return found


def test_only_newly_added_labels_count(site):
    site.ticket("Totals", "Wrong", labels=["fixbox", "old"]).label("new")
    created, changed = (parse(body)[0] for _, body in site.sent)
    assert (created.labels_added, changed.labels_added) == (("fixbox", "old"), ("new",))


def test_a_comment_has_one_key_however_it_arrives(site):
    ticket = site.ticket("Totals", "Wrong")
    comment = ticket.comment("/fixbox fix", role="Developers")
    events = {event for _, body in site.sent for event in parse(body) if event.kind == "ticket_commented"}
    assert [(e.key, e.ticket, e.restricted) for e in events] == [
        (f"jira:comment:{comment.id}", ticket.id, True)
    ]


def test_an_edited_comment_is_no_new_command():
    site = Site("data_center")
    site.ticket("Totals", "Wrong").comment("/fixbox approve")
    body = {**site.sent[-1][1], "issue_event_type_name": "issue_comment_edited"}
    assert [event.kind for event in parse(body)] == ["ticket_changed"]


def test_automation_is_told_which_body_to_send():
    assert parse(AUTOMATION)[0].ticket == "SHOP-1"
    with pytest.raises(BadPayload, match=r"`actor`: .* send \{\"key\""):
        parse({"id": 10001, "key": "SHOP-1", "fields": {}})
    with pytest.raises(BadPayload, match="`key`"):
        parse({**AUTOMATION, "key": "../myself"})


def test_automations_time_tells_repeats_apart_but_does_not_date_the_request():
    began = datetime.now(UTC)
    first, repeat, later = (parse(AUTOMATION | more)[0] for more in ({}, {}, {"at": "2022-02-19T00:00:00Z"}))
    assert first.key == repeat.key != later.key
    assert first.at >= began


def places(value):
    for name in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, name
        yield from places(value[name])


@given(st.sampled_from(bodies()), st.data())
def test_a_damaged_body_is_refused_or_gives_events_that_can_be_stored(body, data):
    body = copy.deepcopy(body)
    parent, name = data.draw(st.sampled_from(list(places(body))))
    parent[name] = data.draw(
        st.sampled_from([None, "", "x", -1, 10**30, 1.5, True, [], [None], {}, {"a": 1}])
    )
    try:
        events = parse(body)
    except BadPayload:
        return
    if not isinstance(events, Ignored):
        assert [EVENT.validate_json(event.model_dump_json()) for event in events] == events
