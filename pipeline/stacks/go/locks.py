"""go.sum. Its hashes are SHA-256 over a list of files: a module's zip, or its go.mod alone."""

import hashlib
import re
import zipfile
from typing import BinaryIO

from pipeline.environment.gateway.digests import (
    Claim,
    base64_to_hex,
    stream_digest,
)
from pipeline.environment.gateway.locks import (
    Entries,
    LockedFile,
    LockReader,
)
from pipeline.environment.gateway.replies import DownloadRefused, WrongHash

_MAX_GO_MODULE_BYTES = 500 << 20  # Go's own limit on a module's unpacked size


def _go_sum(path: str, text: str) -> Entries:
    for module, version, digest in re.findall(r"(?m)^(\S+) (\S+) h1:(\S+)", text):
        algorithm, hasher = (
            ("go-mod", _go_mod_digest) if version.endswith("/go.mod") else ("go-zip", _go_zip_digest)
        )
        claim = Claim(path, algorithm, frozenset([base64_to_hex(digest)]), hasher)
        yield LockedFile("go", module, version, [claim])


def _go_mod_digest(file: BinaryIO) -> str:
    return _go_digest([("go.mod", stream_digest(file, "sha256"))])


def _go_zip_digest(file: BinaryIO) -> str:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_GO_MODULE_BYTES:
                raise DownloadRefused("it unpacks to more than the 500 MB that Go allows a module")
            files = []
            for member in archive.infolist():
                with archive.open(member) as content:
                    files.append((member.filename, stream_digest(content, "sha256")))
    except DownloadRefused:
        raise
    except Exception as error:  # zipfile lets each decompressor's own errors through
        raise WrongHash("it is not a readable zip file; check the upstream's copy") from error
    return _go_digest(files)


def _go_digest(files: list[tuple[str, str]]) -> str:
    listing = "".join(f"{digest}  {name}\n" for name, digest in sorted(files))
    return hashlib.sha256(listing.encode()).hexdigest()


READERS: dict[str, LockReader] = {
    "go.sum": _go_sum,
    "go.work.sum": _go_sum,
}
