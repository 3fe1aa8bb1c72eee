"""What a step prints to talk to its runner, and how to keep other people's text from doing so."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pipeline.github.client.records import Annotation
from pipeline.untrusted.outgoing import inert_terminal

SHOWN_PER_LEVEL = 10
"""GitHub drops a step's later annotations."""


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Holds for standard output only, since the runner reads standard error in no fixed order with it."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def error_command(message: str) -> str:
    return f"::error title=Fixbox::{_data(message)}"


def annotation_commands(notes: Sequence[Annotation]) -> list[str]:
    return [
        f"::{level} file={_property(each.path)},line={each.line},endLine={each.last_line},"
        f"title={_property(each.title)}::{_data(each.message)}"
        for level in ("warning", "notice")
        for each in [note for note in notes if note.level == level][:SHOWN_PER_LEVEL]
    ]


def _data(text: str) -> str:
    return inert_terminal(text).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
