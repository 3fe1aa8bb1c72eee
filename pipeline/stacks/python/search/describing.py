"""Says what an edit does, for the reviewer and for the commit's subject."""

import difflib
import posixpath
from dataclasses import dataclass
from typing import Literal

from pipeline.stacks.python.search.source import Function, SourceEdit, SourceFile

SUBJECT_LIMIT = 64


@dataclass(frozen=True)
class DescribedEdit:
    kind: Literal["replace", "add", "remove", "move"]
    line: int
    old: str
    new: str
    place: str
    """The function, else the file."""

    @property
    def subject(self) -> str:
        exact, vague = {
            "replace": (f"Use {self.new} instead of {self.old}", "Correct an expression"),
            "add": (f"Add the missing {self.new}", "Add missing code"),
            "remove": (f"Remove the stray {self.old}", "Remove stray code"),
            "move": (f"Move {self.old}", "Move a statement"),
        }[self.kind]
        choices = (f"{exact} in {self.place}", f"{vague} in {self.place}", vague)
        return next(choice for choice in choices if len(choice) <= SUBJECT_LIMIT)


def describe(source: SourceFile, edit: SourceEdit) -> DescribedEdit:
    old, new, line = source.text[edit.start : edit.end], edit.text, source.line_at(edit.start)
    functions = [
        n for n in source.parents if isinstance(n, Function) and n.lineno <= line <= (n.end_lineno or 0)
    ]
    place = functions[-1].name if functions else posixpath.basename(source.path)
    before, after = ([each.strip() for each in text.splitlines()] for text in (old, new))
    if old.endswith("\n") and old.strip() and sorted(before) == sorted(after):
        blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        at = next((start for tag, start, *_ in blocks if tag == "delete" and before[start]), 0)
        return DescribedEdit("move", line + at, before[at], "", place)
    old, new = (" ".join(text.split()) for text in (old, new))
    if old and new:
        return DescribedEdit("replace", line, old, new, place)
    return DescribedEdit("add" if new else "remove", line, old.strip(", "), new.strip(", "), place)
