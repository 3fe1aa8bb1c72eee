"""Reading the files that people type, however their editor saved them."""

import math
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from pipeline.config.toml import load_toml
from pipeline.errors import UsageError

Model = TypeVar("Model", bound=BaseModel)
Location = Sequence[str | int]

_UNMARKED = {"utf_16_le": 1, "utf_16_be": 0}
"""UTF-16 with no BOM, by where its zero bytes fall. Released versions read it; the library errs."""


def decode(data: bytes, name: str) -> str:
    """The file's text, with Unix line endings. `name` is for the error."""
    from charset_normalizer import from_bytes

    unmarked = [encoding for encoding, at in _UNMARKED.items() if data[at::2].count(0) > len(data) / 4]
    encodings = ["utf_16", "utf_32", *(unmarked[:1] or ["utf_8", "cp1252"])]
    # The whole file must be valid in an encoding, but only one byte is scored for looking like prose.
    # Given more, the library prefers Windows-1252 for UTF-8 that holds a symbol such as the euro sign.
    match = from_bytes(
        data, cp_isolation=encodings, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise UsageError(f"{name} is not a text file; save it as UTF-8.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def as_text(data: bytes) -> str:
    """Like `decode`, but empty for a file that is not text: the tool that owns the file will say so."""
    try:
        return decode(data, "The file")
    except UsageError:
        return ""


def read_toml(data: bytes, name: str) -> dict[str, Any]:
    text = decode(data, name)
    try:
        return load_toml(text)
    except ValueError as error:
        pasted = any(mark in text for mark in "\N{NO-BREAK SPACE}\N{LEFT DOUBLE QUOTATION MARK}")
        remedy = "retype any no-break space or curly quote there" if pasted else "correct that line"
        raise UsageError(f"{name} is not valid TOML: {error}; {remedy}.") from None
    except RecursionError:
        raise UsageError(f"{name} is nested too deeply to read; flatten it.") from None


def validate(model: type[Model], values: Any, origin: Callable[[Location], str]) -> Model:
    """`origin` says where a key was set, for the error."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
    location = first["loc"]
    key = ".".join(str(part) for part in location)
    if first["type"] == "extra_forbidden":
        known = _keys_at(model, location[:-1])
        problem = f"unknown key `{key}`; {_nearest(str(location[-1]), known)}"
    elif first["type"] == "literal_error":
        choices = str(first["ctx"]["expected"]).split("'")[1::2]
        problem = f"`{key}` cannot be {first['input']!r}; {_nearest(str(first['input']), choices)}"
    else:
        message = first["msg"].removeprefix("Value error, ").rstrip(".")
        problem = f"`{key}` is not valid: {message[:1].lower()}{message[1:]}."
    raise UsageError(f"{origin(location)}: {problem}")


def _nearest(word: str, choices: Sequence[str]) -> str:
    if close := get_close_matches(word.lower().replace("-", "_"), choices, n=1):
        return f"did you mean `{close[0]}`?"
    return f"use one of {', '.join(choices)}." if choices else "remove it."


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    for part in location:
        # Any other part is a name or an index that the user chose.
        if field := model.model_fields.get(str(part)):
            model = _model_in(field.annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = merge(under[key], value) if both_tables else value
    return merged
