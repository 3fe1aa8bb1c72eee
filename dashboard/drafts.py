"""Comments on lines that have not been sent yet. They are kept with the run, for their author alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

from dashboard.visit import Problem, Visit
from pipeline.runs.run import Run

MOST_COMMENTS = 100


@dataclass(frozen=True)
class LineComment:
    id: str
    by: str
    path: str
    side: Literal["old", "new"]
    line: int
    code: str
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}, {'removed ' * (self.side == 'old')}line {self.line}"


_COMMENTS = TypeAdapter(list[LineComment])


def of(visit: Visit, run: Run) -> list[LineComment]:
    stored = _COMMENTS.validate_json(visit.services.store.runs.attachment(run.id, "comments") or b"[]")
    own = (each for each in stored if each.by == visit.viewer.login)
    return sorted(own, key=lambda each: (each.path, each.line))


def change(visit: Visit, run: Run, *, remove: Collection[str], add: Sequence[LineComment] = ()) -> None:
    login = visit.viewer.login
    with visit.services.store.edit(run.change) as edit:
        stored = _COMMENTS.validate_json(edit.attachment(run, "comments") or b"[]")
        kept = [each for each in stored if not (each.by == login and each.id in remove)]
        if add and sum(each.by == login for each in kept) >= MOST_COMMENTS:
            raise Problem(400, "many_comments", str(MOST_COMMENTS), run=run.id, typed=visit.typed)
        edit.attach(run, "comments", _COMMENTS.dump_json([*kept, *add]))


def as_one_request(text: str, comments: Sequence[LineComment]) -> str:
    quoted = (f"On {each.place}:\n> {each.code}\n\n{each.text}" for each in comments)
    return "\n\n".join([text, *quoted] if text.strip() else quoted)
