"""What a repository's lock files and client settings say: hashes, and addresses to point at the gateway."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from urllib.parse import unquote

from pipeline.config.files import as_text
from pipeline.environment.gateway.digests import Claim
from pipeline.environment.gateway.replies import MALFORMED


@dataclass(frozen=True)
class LockedFile:
    ecosystem: str
    package: str
    key: str
    """A version or a file name. Empty for a bare URL that belongs to no registry."""
    claims: list[Claim]
    url: str | None = None
    any_registry: bool = False
    """The URL only records whichever registry was in use."""


@dataclass(frozen=True)
class NamedRegistry:
    ecosystem: str
    url: str
    name: str = ""
    """What the repository's own configuration calls it."""
    beside_default: bool = False
    """The client asks the default source for this one's packages too, so its address is left as it is."""


Entries = Iterator[LockedFile | NamedRegistry]
LockReader = Callable[[str, str], Entries]
"""Takes a file's path and its text."""


@dataclass
class Lock:
    files: list[LockedFile] = field(default_factory=list)
    registries: list[NamedRegistry] = field(default_factory=list)


def read_lock(path: str, data: bytes, readers: Mapping[str, LockReader]) -> Lock:
    """Empty for other files. Reading stops at a fault, which the file's own client will explain."""
    lock = Lock()
    reader = next(
        (reader for pattern, reader in readers.items() if fnmatch(f"/{path}", f"*/{pattern}")), None
    )
    try:
        for entry in reader(path, as_text(data)) if reader else ():
            if isinstance(entry, LockedFile):
                lock.files.append(entry)
            else:
                lock.registries.append(entry)
    except MALFORMED:
        pass
    return lock


def with_other_hashes(old: Lock, new: Lock) -> list[str]:
    known: dict[tuple[str, str, str], set[str]] = {}
    for file in old.files:
        for claim in file.claims:
            known.setdefault((file.package, file.key, claim.algorithm), set()).update(claim.digests)
    claims = ((file, claim) for file in new.files if file.key for claim in file.claims)
    return sorted(
        {
            f"{file.package} ({file.key})"
            for file, claim in claims
            if claim.digests.isdisjoint(known.get((file.package, file.key, claim.algorithm), claim.digests))
        }
    )


def web_url(url: object) -> str | None:
    return url if isinstance(url, str) and url.startswith(("http://", "https://")) else None


def last_part(url: str) -> str:
    return unquote(re.split(r"[?#]", url)[0].rpartition("/")[2])
