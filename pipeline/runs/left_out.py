"""Something that a fixer changed, and that its patch does not hold as it was left."""

from enum import StrEnum, auto

from pipeline.runs.record import record


class Reason(StrEnum):
    IGNORED = auto()
    OUTPUT = auto()
    EMPTY = auto()
    REPOSITORY = auto()
    SUBMODULE = auto()
    LFS = auto()
    UNFILTERED = auto()
    LOCK = auto()


_EXPLANATIONS = {
    Reason.IGNORED: "is left out of the patch: git ignores it",
    Reason.OUTPUT: "is left out of the patch: it is where setup, the build or the tests write",
    Reason.EMPTY: "is left out of the patch: git keeps no empty folder",
    Reason.REPOSITORY: "is left out of the patch: it is another git repository",
    Reason.SUBMODULE: "was changed, but edits inside a submodule are left out of the patch",
    Reason.LFS: "was changed, but edits to an LFS file are left out of the patch",
    Reason.UNFILTERED: "is in the patch as it stands: the filter that .gitattributes names is never run",
    Reason.LOCK: "was changed, but that edit is left out: its own tool rewrites it after the approval",
}


@record
class LeftOut:
    path: str
    """Ends with a slash where it is a folder."""
    reason: Reason

    @property
    def explanation(self) -> str:
        """Completes a sentence that starts with the path."""
        return _EXPLANATIONS[self.reason]

    def __str__(self) -> str:
        return f"{self.path} {self.explanation}."
