"""What all registries share: a request's shape, and what the lock files and indexes said of each file."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from secrets import token_hex
from typing import Any

from pipeline.config.gateway import Upstream
from pipeline.environment.gateway.digests import Claim
from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.locks import Lock
from pipeline.environment.gateway.replies import GatewayReply


@dataclass(frozen=True)
class PackageRequest:
    path: str
    """Decoded, and relative to `base`."""
    base: str
    """This registry's URL as the client sees it, ending in a slash."""
    named: str | None
    """The registry that the repository asked for, unless it is the default one."""
    accept: str


@dataclass(frozen=True)
class Route:
    package: str
    answer: Callable[[], GatewayReply]


class Registry(ABC):
    def __init__(self, downloads: Downloads) -> None:
        self.downloads = downloads
        self.upstreams = downloads.upstreams
        self.pins: dict[tuple[str, str], list[Claim]] = {}
        """The lock files' hashes, by package and by version or file name."""
        self.added: list[Upstream] = []
        """The repository's own registries on allowed hosts, to be asked after the default ones."""

    @abstractmethod
    def route(self, request: PackageRequest) -> Route | None:
        """None for anything that is not this protocol's way to read a package."""

    def address_for_lock(self, request: PackageRequest, old: Lock) -> str | None:
        """What a client with no gateway would add to the lock file `old` for this, if that can be known."""
        return None

    def _remember(self, request: PackageRequest, package: str, listing: dict[str, Any]) -> None:
        """On disk: a large install reads a thousand indexes of a thousand files each."""
        draft = self.downloads.folder / token_hex(8)
        draft.write_text(json.dumps(listing))
        draft.replace(self.downloads.folder / self._listing_name(request, package))

    def _recall(
        self, request: PackageRequest, package: str, read_index: Callable[[], object]
    ) -> dict[str, Any]:
        path = self.downloads.folder / self._listing_name(request, package)
        if not path.exists():
            read_index()
        listing: dict[str, Any] = json.loads(path.read_bytes())
        return listing

    def _listing_name(self, request: PackageRequest, package: str) -> str:
        return sha256(repr((self.upstreams.ecosystem, request.named, package)).encode()).hexdigest()
