"""Rows as JSON or CSV, a batch at a time. Text stays text in a spreadsheet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence

Rows = Iterable[Sequence[object]]


def json_table(columns: Sequence[str], batches: Iterable[Rows]) -> Iterator[str]:
    yield "["
    separator = "\n"
    for rows in batches:
        if text := ",\n".join(json.dumps(dict(zip(columns, row, strict=True))) for row in rows):
            yield separator + text
            separator = ",\n"
    yield "\n]\n"


def csv_table(columns: Sequence[str], batches: Iterable[Rows]) -> Iterator[str]:
    yield "\ufeff" + ",".join(columns) + "\r\n"  # without the mark, Excel misreads UTF-8
    for rows in batches:
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
        yield text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, list):
        value = "; ".join(value)
    if not isinstance(value, str):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    return ("'" if is_formula else "") + value.replace("\0", "\ufffd")
