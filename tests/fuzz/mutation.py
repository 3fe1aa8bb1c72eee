"""Edits that keep most of an input's structure, so that it gets past the first syntax check."""

import json
import re
import tomllib
from contextlib import suppress

_TOKEN = re.compile(rb"[A-Za-z]+|\d+|.", re.DOTALL)
_ODD_VALUES = (
    None,
    True,
    0,
    -1,
    2**63,
    1e308,
    1.5,
    "",
    " ",
    "\0",
    "\ud800",
    [],
    {},
    [[]],
    [{}],
    [""],
    {"": {}},
)


def mutated(data, words, seeds, random):
    if random.random() < 0.7:
        for parse, write in (json.loads, json.dumps), (tomllib.loads, _toml):
            with suppress(ValueError, RecursionError):
                if isinstance(tree := parse(data.decode()), dict | list) and tree:
                    return write(_with_other_value(tree, words, random)).encode(errors="replace")
    return _with_other_text(data, words, seeds, random)


def _with_other_text(data, words, seeds, random):
    by_line = random.random() < 0.3
    parts = data.splitlines(keepends=True) if by_line else _TOKEN.findall(data)
    for _ in range(random.choice((1, 1, 2, 4))):
        source = random.choice([data, random.choice(seeds)])
        others = source.splitlines(keepends=True) if by_line else _TOKEN.findall(source)
        start = random.randint(0, len(others))
        borrowed = others[start : start + random.choice((0, 1, 2, 5))]
        word = [random.choice(words).encode(errors="surrogatepass")]
        at = random.randint(0, len(parts))
        parts[at : at + random.choice((0, 0, 1, 2))] = borrowed if by_line or random.random() < 0.3 else word
    return b"".join(parts)


def _with_other_value(tree, words, random):
    places, pending = [], [tree]
    for holder in pending:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            pending += [holder[key]] if isinstance(holder[key], dict | list) else []
    (holder, key), (other, other_key) = random.choice(places), random.choice(places)
    borrowed, word = json.loads(json.dumps(other[other_key], default=str)), random.choice(words)
    match random.randrange(7):
        case 0:
            del holder[key]
        case 1:
            holder[key] = random.choice(_ODD_VALUES)
        case 2:
            holder[key] = random.choice([borrowed, word, [holder[key]], {word: holder[key]}])
        case 3 if isinstance(holder, list):
            holder.insert(key, borrowed)
        case 3:
            holder[random.choice([word, str(other_key)])] = borrowed
        case _ if isinstance(holder[key], str):
            text = holder[key].encode(errors="replace")
            holder[key] = _with_other_text(text, words, [text], random).decode(errors="replace")
        case _:
            holder[key] = borrowed
    return json.loads(json.dumps(tree, default=str))


def _toml(value, top=True):
    if isinstance(value, dict):
        pairs = [f"{json.dumps(key)} = {_toml(item, False)}" for key, item in value.items()]
        return "\n".join(pairs) if top else "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_toml(item, False) for item in value) + "]"
    return json.dumps("" if value is None else value)


def stretching(data, words, random):
    """A function from a size to this input with one or two of its parts repeated up to that size."""
    parts = data.splitlines(keepends=True) if random.random() < 0.3 else _TOKEN.findall(data)
    pieces, repeated = [], []
    for _ in range(random.choice((1, 1, 2))):
        start = random.randint(0, len(parts) * 2 // (2 + (not repeated)))
        end = start + random.choice((1, 1, 2, 3, 5, 12))
        unit = b"".join(parts[start:end])
        if not unit or random.random() < 0.3:
            unit = "".join(random.choices(words, k=random.choice((1, 2)))).encode(errors="surrogatepass")
        pieces.append(b"".join(parts[:start]))
        repeated.append(unit)
        parts = parts[start:]
    numbered = random.random() < 0.3  # so that names differ

    def stretched(size):
        written = []
        for piece, unit in zip(pieces, repeated, strict=True):
            head, *tail = re.split(rb"(?<=[a-z])\b", unit, maxsplit=1) if numbered else [unit]
            times = size // len(repeated) // (len(unit) + 4 * len(tail))
            written += [piece, *(b"%s%04x%s" % (head, n, tail[0]) if tail else unit for n in range(times))]
        return b"".join([*written, *parts])

    return stretched
