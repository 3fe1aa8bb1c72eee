"""The hashes that indexes and lock files give, and checking a file against them."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import IO, BinaryIO

from pipeline.environment.gateway.replies import WrongHash

# Strongest first.
STRONG = ("sha512", "sha384", "sha256")
WEAK = ("sha1", "md5")
_ALGORITHMS = (*STRONG, *WEAK)


@dataclass(frozen=True)
class Claim:
    """Somebody's word on a file: it has one of these digests."""

    by: str
    algorithm: str
    digests: frozenset[str]
    hasher: Callable[[BinaryIO], str] | None = None
    """For a strong algorithm that hashlib does not have."""


def hex_claims(by: str, hashes: Mapping[str, object]) -> list[Claim]:
    """The strongest of `{"sha256": "<hex>", ...}`."""
    for algorithm in _ALGORITHMS:
        if digest := hashes.get(algorithm):
            return [Claim(by, algorithm, frozenset([_as_hex(str(digest).lower())]))]
    return []


def integrity_claims(by: str, integrity: str) -> list[Claim]:
    """The strongest of a Subresource Integrity string."""
    pairs = [token.partition("-")[::2] for token in integrity.split()]
    for algorithm in _ALGORITHMS:
        if digests := {base64_to_hex(text.partition("?")[0]) for name, text in pairs if name == algorithm}:
            return [Claim(by, algorithm, frozenset(digests))]
    return []


def base64_to_hex(text: str) -> str:
    try:
        return _as_hex(base64.b64decode(text + "==").hex())
    except ValueError:
        return _as_hex("")


def _as_hex(text: str) -> str:
    """A garbled digest stays a claim, one that no file can meet. Digests name files in the cache."""
    return text if re.fullmatch(r"[0-9a-f]{1,128}", text) else "unreadable"


def check(file: BinaryIO, claims: Iterable[Claim]) -> dict[str, str]:
    """The file's digests by algorithm, if every claim holds."""
    found: dict[str, str] = {}
    for claim in claims:
        if claim.algorithm not in found:
            file.seek(0)
            found[claim.algorithm] = (
                claim.hasher(file) if claim.hasher else stream_digest(file, claim.algorithm)
            )
        if found[claim.algorithm] not in claim.digests:
            raise WrongHash(
                f"its {claim.algorithm} hash is {found[claim.algorithm][:16]}, but {claim.by} gives "
                f"{min(claim.digests)[:16]}; find out which was altered before trusting either"
            )
    return found


def stream_digest(file: IO[bytes], algorithm: str) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=algorithm in STRONG)
    while chunk := file.read(1 << 18):
        digest.update(chunk)
    return digest.hexdigest()
