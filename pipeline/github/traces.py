"""Where a trace stands in what Fixbox writes on GitHub: at the very start, which no quoted text can reach."""

import re
from collections.abc import Sequence

from pipeline.requests.recovering import packed_trace
from pipeline.runs.change import Change
from pipeline.runs.run import Run
from pipeline.runs.trace import Trace, unpack
from pipeline.store.store import Store

_TRACE = re.compile(r"(?:<!-- fixbox:\S+ -->)?<!-- fixbox:trace:([A-Za-z0-9+/=]+) -->")


def hidden(packed: str) -> str:
    return f"<!-- fixbox:trace:{packed} -->"


def hidden_trace(store: Store, change: Change, runs: Sequence[Run]) -> str:
    return hidden(packed_trace(store, change, runs))


def already_shows(text: str, run: Run) -> bool:
    """Whether a comment tells of a recovered run as it is, and so in more detail than is known now."""
    return run.is_as_recovered and any(trace.state_of(run.id) is run.state for trace in traces_in(text))


def traces_in(text: str) -> list[Trace]:
    """The caller must know that the text is Fixbox's."""
    return unpack(found[1]) if (found := _TRACE.match(text)) else []


def traces_in_description(body: str) -> list[Trace]:
    """People write above it too. What Fixbox quotes there has any copy of the marker broken."""
    return unpack(found[1]) if (found := _TRACE.search(body)) else []
