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
