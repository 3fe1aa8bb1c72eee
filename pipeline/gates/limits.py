"""The hourly limits. A busy subject is refused, since that is a loop. A busy repository only has to wait."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pipeline.config.policy import Budgets

HOUR = 3600


def why_too_many(on_subject: int, budgets: Budgets) -> str | None:
    """`on_subject` counts the last hour's runs."""
    if on_subject < budgets.runs_per_subject_hour:
        return None
    return (
        f"This has had {budgets.runs_per_subject_hour} runs within an hour "
        "(`budgets.runs_per_subject_hour`); ask again later."
    )


def why_no_room(on_repository: int, budgets: Budgets) -> str | None:
    """For runs that anyone can cause, whose queue would otherwise have no end."""
    if on_repository < 2 * budgets.runs_per_repository_hour:
        return None
    return "An hour's worth of verifications is waiting already (`budgets.runs_per_repository_hour`)."


def next_turn(asked: Sequence[float], budgets: Budgets) -> datetime | None:
    """When one more run may start, if not now. `asked` dates the repository's last hour, oldest first."""
    hours, place = divmod(len(asked), budgets.runs_per_repository_hour)
    return datetime.fromtimestamp(asked[place] + hours * HOUR, UTC) if hours else None
