"""What reading a webhook's body has in common, whoever sent it."""

from dataclasses import dataclass

from pipeline.errors import UsageError


class BadPayload(UsageError):
    """A webhook's body lacks what its event must carry."""


@dataclass(frozen=True)
class Ignored:
    """A sound body that Fixbox has no use for."""

    reason: str


def text_at(payload: object, *path: str) -> str:
    """The start of the text or number there, to describe an event of any shape. Empty if there is none."""
    for key in path:
        payload = payload.get(key) if isinstance(payload, dict) else None
    return str(payload)[:120] if isinstance(payload, str | int) else ""
