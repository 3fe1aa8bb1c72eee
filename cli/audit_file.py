"""A copy of the audit trail as JSON Lines. Its last line is the cursor."""

import fcntl
import json
import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pipeline.errors import FixboxError, UsageError
from pipeline.store.audit import COLUMNS, AuditRecord

_OPENING = b'{"id": '


class BrokenTrail(Exception):
    pass


def read_records(file: Path) -> Iterator[AuditRecord]:
    try:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if (record := _parse(line)) is None:
                    raise BrokenTrail(f"Line {number} of {file} is no audit record.")
                yield record
    except OSError as error:
        raise UsageError(f"Cannot read {file} ({error.strerror}); check the path.") from None


@contextmanager
def opened(file: Path) -> Iterator[BinaryIO]:
    try:
        with open(file, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as copy:
            fcntl.flock(copy, fcntl.LOCK_EX)
            yield copy
    except OSError as error:
        raise FixboxError(
            f"Cannot append to {file} ({error.strerror}); mend that and run this again."
        ) from None


def last_record(copy: BinaryIO, file: Path) -> AuditRecord | None:
    """Also removes half a line, as a full disk leaves it."""
    if not os.fstat(copy.fileno()).st_size:
        return None
    with mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = content.rfind(b"\n") + 1
        torn = content[end : end + len(_OPENING)]
        record = _parse(content[content.rfind(b"\n", 0, end - 1) + 1 : end]) if end else None
    if (end and record is None) or not _OPENING.startswith(torn):
        raise UsageError(f"{file} was not written by `fixbox audit --append`; name a new file.")
    if torn:
        copy.truncate(end)
    return record


def write_records(copy: BinaryIO, records: Iterable[AuditRecord]) -> int:
    count = 0
    for record in records:
        copy.write(json.dumps(record).encode() + b"\n")
        count += 1
    copy.flush()
    os.fsync(copy.fileno())
    return count


def _parse(line: bytes) -> AuditRecord | None:
    with suppress(ValueError, RecursionError):
        record = json.loads(line)
        if isinstance(record, dict) and record.keys() == set(COLUMNS) and type(record["id"]) is int:
            return record
    return None
