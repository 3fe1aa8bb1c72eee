"""The rows of a job's matrix."""

from itertools import islice, product
from typing import Any

from pipeline.github.workflows.allowance import Allowance

Row = dict[str, Any]

_MAX_ROWS = 256  # GitHub's own limit


def rows_of(matrix: object, allowance: Allowance | None = None) -> list[Row | None]:
    """A computed matrix has one row, None, of which nothing is known."""
    if matrix is None:
        return [{}]
    if not isinstance(matrix, dict):
        return [None]
    allowance = allowance or Allowance()
    axes = {
        name: values if isinstance(values, list) else [values]
        for name, values in matrix.items()
        if name not in ("include", "exclude")
    }
    combinations = islice(product(*axes.values()), _MAX_ROWS) if axes else ()
    rows = [allowance.read(dict(zip(axes, values, strict=True))) for values in combinations]
    excluded, included = _listed(matrix.get("exclude")), _listed(matrix.get("include"))
    allowance.spend(len(rows) * sum(1 + len(row) for row in (*excluded, *included)))
    rows = [row for row in rows if not any(_agrees(row, other) for other in excluded)]
    added = []
    for extra in included:
        on_the_axes = {key: extra[key] for key in extra if key in axes}
        fitting = [row for row in rows if _agrees(row, on_the_axes)]
        for row in fitting:
            row.update(extra)
        added += [] if fitting else [extra]
    return [*(rows + added)[:_MAX_ROWS]] if rows or added else [None]


def _listed(rows: object) -> list[Row]:
    return [row for row in rows[:_MAX_ROWS] if isinstance(row, dict)] if isinstance(rows, list) else []


def _agrees(row: Row, part: Row) -> bool:
    return all(row.get(key) == value for key, value in part.items())
