"""YAML within limits. Every scalar stays text, so `3.10` is not 3.1 and `on` is not true."""

from typing import Any

import yaml

from pipeline.environment.detection.folder import Folder, table

MAX_BYTES = 256 * 2**10
_MAX_VALUES = 20_000
_MAX_DEPTH = 30


class UnreadableWorkflow(Exception):
    pass


def load(root: Folder, path: str) -> dict[str, Any]:
    if root.entries[path].size > MAX_BYTES:
        raise UnreadableWorkflow(f"it is over {MAX_BYTES >> 10} KB")
    text = root.text(path)
    try:
        _measure(text)
        return table(yaml.load(text, yaml.CBaseLoader))  # it builds only text, lists and tables
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise UnreadableWorkflow(
            "it is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")
        ) from None


def _measure(text: str) -> None:
    """Counts the values as if every alias were written out, without writing one out."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        if count > _MAX_VALUES:
            raise UnreadableWorkflow(f"it comes to over {_MAX_VALUES:,} values")
        if len(opened) > _MAX_DEPTH:
            raise UnreadableWorkflow(f"it is nested over {_MAX_DEPTH} deep")
