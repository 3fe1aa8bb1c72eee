"""Source that a run names and its diff does not show: a test, or a place in an answer."""

import os

from starlette.responses import Response

from dashboard.diffs import Line
from dashboard.highlighting import highlighted
from dashboard.locating import locate, names_of
from dashboard.patches import Trees
from dashboard.review import tests_named
from dashboard.visit import Problem, Visit
from pipeline.errors import FixboxError
from pipeline.runs.status import Answered
from pipeline.telemetry.redaction import redact

LINES_BEFORE, LINES_AFTER = 15, 120
_LONGEST_LINE = 2000


def named_test(visit: Visit) -> Response:
    run, change = visit.run()
    test = visit.request.query_params.get("id", "")
    if test not in tests_named(run.proof, run.flags) or not (names := names_of(test)) or "\0" in test:
        raise Problem(404, "no_source", run=run.id)
    try:
        trees = Trees(visit, change)
        for tree in (trees.of(run), *([run.commits.base] if run.commits else [])):  # it may be deleted
            patterns = [part for name in names for part in ("-e", name)]
            options = ("-I", "-n", "-z", "-F", "--max-count=20")
            output = trees.mirror.run(["grep", *options, *patterns, tree], ok=(0, 1)).stdout
            rows = (row.removeprefix(f"{tree}:").split("\0", 2) for row in os.fsdecode(output).split("\n"))
            if found := locate(test, ((r[0], r[2], (r[0], int(r[1]))) for r in rows if len(r) == 3)):
                break
        else:
            raise Problem(404, "no_source", run=run.id)
        return _page(visit, test, trees.mirror.read(tree, found[0]), *found)
    except FixboxError as error:
        raise Problem(503, "no_source", str(error), run=run.id) from None


def named_place(visit: Visit) -> Response:
    run, change = visit.run()
    places = run.status.places if isinstance(run.status, Answered) else ()
    if run.commits is None or not 0 < (which := visit.number("place")) <= len(places):
        raise Problem(404, "no_page", run=run.id)
    path, number = places[which - 1]
    try:
        trees = Trees(visit, change)
        return _page(
            visit, f"{path}:{number}", trees.mirror.read(trees.have(run.commits.base), path), path, number
        )
    except FixboxError as error:
        raise Problem(503, "no_source", str(error), run=run.id) from None


def _page(visit: Visit, heading: str, content: bytes | None, path: str, number: int) -> Response:
    run, change = visit.run()
    texts = (content or b"").decode(errors="surrogateescape").removesuffix("\n").split("\n")
    number = min(number, len(texts))
    shown = range(max(number - LINES_BEFORE, 1), min(number + LINES_AFTER, len(texts)) + 1)
    secrets = visit.services.settings.secrets()
    lines = [Line("same", redact(texts[at - 1], secrets)[:_LONGEST_LINE], new=at) for at in shown]
    return visit.page(
        "run_source.html",
        run=run,
        change=change,
        heading=heading,
        path=path,
        number=number,
        length=len(texts),
        lines=list(highlighted(path, lines)),
    )
