"""GitHub's refusals, as errors. Outages and rate limits are `TryLater`."""

from pipeline.errors import FixboxError, UsageError


class Rejected(UsageError):
    """The token or the App's key is wrong or expired."""


class NotFound(FixboxError):
    """The thing is gone, or is hidden from our credentials."""


class Forbidden(FixboxError):
    """A permission is missing, or the installation is suspended."""


class GitHubRefused(FixboxError):
    """GitHub understood the request and will not do it."""

    def __init__(self, message: str, *, status: int) -> None:
        super().__init__(message)
        self.status = status


class Moved(FixboxError):
    """The repository has a new name."""

    def __init__(self, message: str, *, repository_id: int | None) -> None:
        super().__init__(message)
        self.repository_id = repository_id


class HeadMoved(FixboxError):
    """The pull request's head is no longer the commit that was approved."""


class NotMergeable(FixboxError):
    """A conflict, a branch rule or a merge queue stands in the way of the merge."""


REFUSALS = (NotFound, Forbidden, GitHubRefused)
"""What an older server, or an App with fewer permissions, answers to a request that Fixbox can do without."""
