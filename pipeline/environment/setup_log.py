"""What preparing a commit has found out so far. It outlives a step that fails."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pipeline.environment.recipe import Recipe


@dataclass
class SetupLog:
    progress: Callable[[str], None]
    recipe: Recipe | None = None
    notes: list[str] = field(default_factory=list)

    def note(self, *notes: str) -> None:
        """Says each at once, and only once."""
        for note in notes:
            if note not in self.notes:
                self.notes.append(note)
                self.progress(note)
