"""What reading a webhook's body has in common, whoever sent it."""

from dataclasses import dataclass

from pipeline.errors import UsageError


class BadPayload(UsageError):
    """A webhook's body lacks what its event must carry."""


@dataclass(frozen=True)
class Ignored:
    """A sound body that Fixbox has no use for."""

    reason: str
