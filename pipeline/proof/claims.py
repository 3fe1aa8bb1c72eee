"""What one assertion claims: whether it can fail at all, and how much it pins down.

Assertion libraries share their English, so these words serve every language.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import IntEnum

from pipeline.proof.syntax import Token, Tokens, is_value, outline, spelled, split, words

Names = Mapping[str, tuple[str, ...]]
"""What the variables that were just assigned stand for."""

_TRUE, _FALSE = {"True", "true"}, {"False", "false", "None", "null", "nil", "undefined", "0", '"'}
_PURE = {"len", "str", "int", "bool", "sum", "length", "Boolean", "String", "not", "is", "in", "vec"}
_COMPARISONS = ("==", "===", "is", "<=", ">=", "!=", "!==", "<", ">")
_OPPOSITES = {"==": "!=", "===": "!==", "<": ">=", ">": "<=", "&&": "||", "and": "or"}
_OPPOSITES |= {right: left for left, right in _OPPOSITES.items()}
# These are given all that they judge. Others, such as a mock's, also judge the object that they belong to.
_PLAIN = re.compile(
    r"(?:^|[ >])(?:(?:\w+\.)?(?:expect|assertThat)\(\)|(?:assert|require|t)(?:\.\w+)+\(\)$|assert\b"
    r"|(?:\w+\.)*assert_?(?i:(?:not)?(?:eq|ne|equals?|true|false|is|in|none|null|same)){1,3}!?\(\)$)"
)
_TRUTH = re.compile(r"(?i)(?:assert!?|true|\.ok)\(\)$")
_NEVER_NEGATIVE = re.compile(
    r"(?i)(?:\b(?:len|abs)\(.*\)|\.(?:length|len\(\)|size\(\)))\)?"
    r"(?:>=0|>-1|(?:\.\w*)?Greater\w*Equal\w*\(0\))\)?$|GreaterEqual\(len\(.*\)0\)$"
)
_ANYTHING = re.compile(r"(?:==|[eE]qual\(.*?)(?:mock\.)?ANY\)?$|\.to\w+\(expect\.anything\(\)\)$")
_VAGUE = re.compile(
    r"(?i)!=|\bis not\b|not[._]?(?:to\.?)?(?:be\.?)?(?:equal|strict|deep|null|none|nil|empty|undefined|\()"
    r"|_ne!|(?<!un)defined|(?<!same)instance|typeof|callable|hasattr|\bis_(?:ok|some)|\.exist\b|\btype\(\)"
)
_ANY_OF_A_KIND = re.compile(
    r"(?i)(?:raises|throws?\w*)\((?:(?:Base)?Exception|Throwable)?(?:\)|\.class)|\)\.to\w+\(expect\.any\(\w+\)\)$"
)
_PARTIAL = re.compile(
    r"(?i)[<>]|\bin\b|assert(?:not)?in\(|contain|include|match(?!es!|\w*snapshot)|(?:starts|ends)_?with"
    r"|greater|less|above|below|almost|approx|close_?to|assertregex|prefix|suffix"
)
_TRUTHY = re.compile(r"(?i)true|false|truthy|falsy|\.ok\b|^assert(?:!?\(\))?$")
_EQUALITY = re.compile(r"(?i)==|\bis\b|equal|_eq\b|\.toBe\(|same|matches!")
_SIDES = re.compile(r"\b(?!(?:is|not|in|type|typeof)\b)\w+")
_VARIABLES = re.compile(r"\b(?!(?:is|not|in|typeof|instanceof)\b)\w+\b(?![(!])")
_FLOOR = re.compile(r"(?i)(?:>=?|(?:greater|above|least)\w*\(.*|places=|closeTo\(.+)$")
_CEILING = re.compile(r"(?i)(?:<=?|(?:less|below|most)\w*\(.*|(?:abs|rel|delta|tol)=)$")


class Grip(IntEnum):
    """How much of a result an assertion pins down."""

    VAGUE = 0
    TRUTHY = 1
    PARTIAL = 2
    EXACT = 3
    EMPTY = 4
    """Equal to nothing, zero, true or false: exact, though a test of truth may say the same."""


def opposite(condition: Tokens) -> Tokens:
    """What a test claims, when it fails under this condition."""
    if not any(token.text in _OPPOSITES for token in condition):
        negated = condition[0].text in ("!", "not")
        return condition[1:] if negated else [replace(condition[0], text="!", inner=[]), *condition]
    swapped = _OPPOSITES | {"true": "false", "false": "true"}
    return [replace(token, text=swapped.get(token.text, token.text)) for token in condition]


def resolved(tokens: Tokens, names: Names) -> tuple[str, ...]:
    found = words(tokens[:-3] if outline(tokens[-3:]) == ".clone()" else tokens)
    return names.get(found[0], found) if len(found) == 1 else found


def bare(tokens: Tokens) -> Tokens:
    while len(tokens) == 1 and tokens[0].text == "(" and len(split(tokens[0].inner)) == 1:
        tokens = tokens[0].inner
    return tokens


def truth(condition: Tokens, names: Names) -> bool | None:
    """A condition's value, if no code under test can change it."""
    condition = bare(condition)
    for operators, decisive in ((("or", "||"), True), (("and", "&&"), False)):
        if len(parts := split(condition, operators)) > 1:
            values = {truth(part, names) for part in parts}
            return decisive if decisive in values else None if None in values else not decisive
    if len(sides := split(condition, _COMPARISONS)) == 2:
        operator = next(token.text for token in condition if token.text in _COMPARISONS)
        left, right = (resolved(side, names) for side in sides)
        if left == right:
            return operator in _COMPARISONS[:5]
        if len(left) == len(right) == 1 and left[0].isdecimal() and right[0].isdecimal():
            less = (len(left[0]), left) < (len(right[0]), right)
            return "!" in operator or ("<" if less else ">") in operator
        return True if _NEVER_NEGATIVE.search(spelled(words(condition))) else None
    if 1 < len(condition) < 20 and condition[0].text in ("not", "!"):
        value = truth(condition[1:], names)
        return None if value is None else not value
    found = resolved(condition, names)
    if len(found) == 1 and (found[0] in _TRUE | _FALSE or is_value(found[0])):
        return found[0] not in _FALSE
    return None


def condition_of(statement: Tokens) -> Tokens | None:
    """The expression, in an assertion that only says that one is true."""
    called = len(statement) == 2 and statement[1].text == "("
    if statement[0].text == "assert" and len(statement) > 1 and statement[1].text not in (".", "!"):
        parts = split(statement[1].inner if called else statement[1:])
    elif _TRUTH.search(outline(statement)) and _PLAIN.search(outline(statement)):
        parts = [part for part in _operands(statement) if len(part) > 1 or not is_value(part[0].text)]
    else:
        return None
    return bare(parts[0]) if parts else None


def _operands(statement: Tokens) -> list[Tokens]:
    found = [part for token in statement if token.text == "(" for part in split(token.inner)]
    return found[1:] if found and words(found[0]) == ("t",) else found


def _constant(found: Sequence[str]) -> bool:
    known = _TRUE | _FALSE | _PURE
    return all(is_value(word) or word in known or not word.isidentifier() for word in found)


def cannot_fail(statement: Tokens, condition: Tokens | None, names: Names) -> str | None:
    """Why not, if it cannot."""
    text = spelled(words(statement))
    if condition is not None:
        sides = split(condition, _COMPARISONS)
        operands = sides if len(sides) > 1 else _compared(condition)
        if (value := truth(condition, names)) is not None:
            return "is always true" if value else None
        if _constant([word for side in sides for word in resolved(side, names)]):
            return "is always true"
    elif _PLAIN.search(outline(statement)):
        operands = _operands(statement)
        if operands and all(_constant(resolved(one, names)) or truth(one, names) for one in operands):
            return "is always true"
    else:
        return None
    values = [resolved(operand, names) for operand in operands]
    if len(values) == 3 and _constant(values[0]) and not _constant(values[1]):
        del values[0]  # a message
    if len(values) > 1 and values[0] == values[1]:
        return "compares a value with itself"
    return "accepts any value" if _NEVER_NEGATIVE.search(text) or _ANYTHING.search(text) else None


def _compared(condition: Tokens) -> list[Tokens]:
    """The two sides of `equal(a, b)` or `a.equals(b)`."""
    if len(condition) < 2 or not re.search(r"(?i)equals?\(\)$", outline(condition)):
        return []
    arguments = split(condition[-1].inner)
    return [condition[:-3], *arguments] if len(arguments) == 1 else arguments


def grip(statement: Tokens, condition: Tokens | None) -> Grip:
    text = re.sub("[-=]>", " ", outline(statement if condition is None else condition))
    if condition is not None:
        # What a variable is called says nothing, nor does what is called on either side of an equals sign.
        text = (_SIDES if "==" in text else _VARIABLES).sub("", text)
    if _VAGUE.search(text) or _ANY_OF_A_KIND.search(spelled(words(statement))):
        return Grip.VAGUE
    if _PARTIAL.search(text):
        return Grip.PARTIAL
    if _EQUALITY.search(text):
        operands = _operands(statement)[:2] if condition is None else split(condition, _COMPARISONS)
        empty = any(set(words(operand)) <= {*_TRUE, *_FALSE, *"()[]{}"} for operand in operands)
        return Grip.EMPTY if empty else Grip.EXACT
    return Grip.TRUTHY if condition is not None or _TRUTHY.search(text) else Grip.EXACT


def demands(tokens: Sequence[Token]) -> int:
    """How many things must hold: one more for each `and` or chained check, one fewer for each `or`."""
    texts = [token.text for token in tokens]
    links = sum(
        bool(re.match(r"expect(?:$|[A-Z])|await$|return$|(?:is|has|contains)[A-Z]", text)) for text in texts
    )
    return links + texts.count("and") + texts.count("&&") - texts.count("or") - texts.count("||")


def widens_a_bound(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether the only change moves a limit or a tolerance, so that more results pass."""
    changed = [index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]]
    if len(old) != len(new) or len(changed) != 1:
        return False
    try:
        was, now = float(old[changed[0]]), float(new[changed[0]])
    except ValueError:
        return False
    lead = spelled(old[: changed[0]])
    return bool((_FLOOR if now < was else _CEILING).search(lead))
