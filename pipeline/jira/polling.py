"""Finding by JQL what webhooks would have told us."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime

from pipeline.jira.client.connection import Jira
from pipeline.jira.events import JiraEvent
from pipeline.jira.payloads import happenings


def events_since(jira: Jira, project: str, since: datetime) -> Iterator[JiraEvent]:
    # An absolute time would be read in the account's time zone. Ordering by key keeps the pages
    # steady while tickets change.
    minutes = max(0, math.ceil((datetime.now(UTC) - since).total_seconds() / 60)) + 1
    for issue in jira.search(f'project = "{project}" AND updated >= "-{minutes}m" ORDER BY key ASC'):
        recent = (event for event in happenings(issue) if event.at >= since)
        yield from sorted(recent, key=lambda event: event.at)
