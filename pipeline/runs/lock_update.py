"""What became of a lock file whose patch changes dependencies."""

from enum import StrEnum, auto

from pipeline.runs.record import record

_NAMED = 10


class LockOutcome(StrEnum):
    UPDATED = auto()
    NOT_UPDATED = auto()
    HAND_WRITTEN = auto()


@record
class LockUpdate:
    path: str
    outcome: LockOutcome
    command: str
    """What a person would type to bring it up to date."""
    changes: tuple[str, ...] = ()
    """One phrase for each package whose versions differ."""
    reason: str | None = None
    """Why it is not updated."""
    approved: str | None = None
    """The digest of the patch that it joined."""

    @property
    def explanation(self) -> str:
        """Completes a sentence that starts with the path."""
        if self.outcome is LockOutcome.NOT_UPDATED:
            return f"is not updated, because {self.reason}; run `{self.command}` on the branch"
        if self.outcome is LockOutcome.HAND_WRITTEN:
            return f"is as the fixer wrote it, not its tool; check it with `{self.command}`"
        more = [f"and {len(self.changes) - _NAMED} more"] if len(self.changes) > _NAMED else []
        changes = "; ".join([*self.changes[:_NAMED], *more]) or "no version changes"
        return f"was rewritten by `{self.command}` once the dependency change was approved: {changes}"

    def __str__(self) -> str:
        return f"{self.path} {self.explanation}."
