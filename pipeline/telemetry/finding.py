"""The result of one of `fixbox doctor`'s checks."""

from typing import NamedTuple


class Finding(NamedTuple):
    name: str
    ok: bool
    detail: str
    mend: str = ""
    """What to do about it. Empty unless the check failed."""
