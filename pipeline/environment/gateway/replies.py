"""What a request to the gateway can end in."""

from dataclasses import dataclass
from typing import BinaryIO

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, AssertionError)
"""What walking someone else's JSON, TOML or HTML raises when it has the wrong shape."""


@dataclass(frozen=True)
class GatewayReply:
    body: bytes | BinaryIO
    content_type: str = "application/octet-stream"
    status: int = 200


class Missing(Exception):
    """No upstream has it. Clients probe for things that do not exist, so this is ordinary."""


class DownloadRefused(Exception):
    """A wrong hash, a host off the list or a limit passed. It stops setup."""


class WrongHash(DownloadRefused):
    pass


class UpstreamDown(Exception):
    """An upstream is down or turns us away."""

    def __init__(self, message: str, *, passing: bool) -> None:
        super().__init__(message)
        self.passing = passing


class UpstreamForbids(UpstreamDown):
    """It answered 403."""
