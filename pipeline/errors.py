"""Failures that a person reads. Each message is one sentence: the cause, then the remedy."""


class FixboxError(Exception):
    """Fixbox or its surroundings failed (exit status 4)."""


class UsageError(FixboxError):
    """Bad usage or configuration, a rejected key included (exit status 2)."""


class TryLater(FixboxError):
    """An outside system is down or rate-limited. The work is put back, holding no worker."""

    def __init__(self, message: str, *, seconds: float | None = None, counts: bool = False) -> None:
        """A wait of known `seconds` uses up none of the job's tries, unless it `counts`."""
        super().__init__(message)
        self.seconds = seconds
        self.counts = counts or seconds is None


class Interrupted(Exception):
    """This worker must let go of its run: it was cancelled, its lease is gone, or we are stopping."""


class DiskFull(TryLater):
    """The disk that holds Fixbox's state has no room. It says nothing about the repository."""


class CacheDamaged(TryLater):
    """A cache was damaged while in use, so what came of it is dropped. The next try builds it again."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} was damaged on this worker's disk while it was in use.")
