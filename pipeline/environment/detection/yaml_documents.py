"""YAML within limits. Every scalar stays text, so `3.10` is not 3.1 and `on` is not true."""

from typing import Any

import yaml

_MAX_DEPTH = 30
_ALIASED_CHARACTERS = 2**20


class UnreadableYaml(ValueError):
    """The message completes "it cannot be read, because"."""


def load_yaml(text: str, max_values: int = 20_000) -> Any:
    documents = load_all_yaml(text, max_values)
    if len(documents) > 1:
        raise UnreadableYaml("it holds several documents")
    return documents[0] if documents else None


def load_all_yaml(text: str, max_values: int) -> list[Any]:
    try:
        _measure(text, max_values)  # first, since the C loader recurses on the machine's stack
        return list(yaml.load_all(text, yaml.CBaseLoader))  # it builds only text, lists and tables
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise UnreadableYaml("it is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None


def _measure(text: str, max_values: int) -> None:
    """Counts values and characters as if every alias were written out, without writing one out."""
    values = characters = 0
    sizes: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, yaml.CBaseLoader):
        size = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
        elif isinstance(event, yaml.ScalarEvent):
            size = sizes[event.anchor] = 1, len(event.value)
            if "\0" in event.value:
                raise UnreadableYaml("it holds NUL")
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, size)
        values, characters = values + size[0], characters + size[1]
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            sizes[anchor] = values - values_before, characters - characters_before
        if values > max_values:
            raise UnreadableYaml(f"it comes to over {max_values:,} values")
        if characters > len(text) + _ALIASED_CHARACTERS:
            raise UnreadableYaml(f"its aliases come to over {_ALIASED_CHARACTERS >> 20} MB")
        if len(opened) > _MAX_DEPTH:
            raise UnreadableYaml(f"it is nested over {_MAX_DEPTH} deep")
