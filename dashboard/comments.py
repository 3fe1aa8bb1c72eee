"""Saving, rewording and deleting a comment on a line."""

import re
from dataclasses import replace

from starlette.responses import JSONResponse, Response

from dashboard import drafts
from dashboard.decisions import MAX_REQUEST_CHARACTERS
from dashboard.diffs import Line
from dashboard.drafts import LineComment
from dashboard.review import WHOLE_FILE, DiffView, open_review
from dashboard.visit import Problem, Visit
from pipeline.runs.identifiers import text_digest


def save(visit: Visit) -> Response:
    run, change = visit.run()
    form, text = visit.form, visit.typed
    try:
        if not visit.viewer.writes(change):  # sending them asks GitHub again
            raise Problem(403, "no_writer", change.repository.name)
        if len(text) > MAX_REQUEST_CHARACTERS:
            raise Problem(400, "too_long")
        earlier = next((each for each in drafts.of(visit, run) if each.id == form.get("id")), None)
        comment = None
        if not form.get("delete"):
            if not text.strip():
                raise Problem(400, "no_request")
            comment = replace(earlier, text=text) if earlier else _new_comment(visit, text)
    except Problem as problem:
        problem.values |= {"run_id": run.id, "typed": text}
        raise
    added = [comment] if comment else []
    drafts.change(visit, run, remove=[form.get("id", ""), *(each.id for each in added)], add=added)
    review = open_review(visit, run, change)
    if not visit.is_fetch:
        link = review.link(f"comment-{comment.id}", in_full=True) if comment else None
        return visit.redirect(link.removeprefix(visit.root) if link else f"/runs/{run.id}?{review.query()}")
    review.here = f"./{run.id}"  # its links are followed from the run's page
    values = {"review": review, "comment": comment, "longest_request": MAX_REQUEST_CHARACTERS}
    parts = {name: visit.html(f"run_{name}.html", **values) for name in ("pending", "comment")}
    return JSONResponse(parts | {"id": comment and comment.id})


def _new_comment(visit: Visit, text: str) -> LineComment:
    run, change = visit.run()
    if visit.form.get("digest") != run.digest:
        raise Problem(409, "stale")
    asked = re.fullmatch(r"([0-9]{1,9}) ([0-9]{1,9})", f"{visit.form.get('file')} {visit.form.get('line')}")
    removed = bool(visit.form.get("removed"))
    if asked is None:
        raise Problem(400, "no_line")
    number, wanted = int(asked[1]), int(asked[2])

    def find(review: DiffView) -> tuple[str, Line] | None:
        file = next((each.file for each in review.files if each.number == number), None)
        lines = file.lines if file else []
        line = next((each for each in lines if (each.old if removed else each.new) == wanted), None)
        return (file.path, line) if file and line else None

    found = find(open_review(visit, run, change)) or find(open_review(visit, run, change, number, WHOLE_FILE))
    if found is None:
        raise Problem(400, "no_line")
    path, code = (each.encode(errors="replace").decode() for each in (found[0], found[1].text[:300]))
    id = text_digest(path, str(wanted), str(removed), text)[:12]  # so a double click saves it once
    return LineComment(id, visit.viewer.login, path, "old" if removed else "new", wanted, code, text)
