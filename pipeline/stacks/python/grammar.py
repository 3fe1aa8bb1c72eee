"""How Python is written, as far as a proof needs to know."""

from pipeline.proof.outline import DOUBLE_QUOTED, SINGLE_QUOTED, Grammar

_TRIPLE = r"""(?>(?:\"{3}(?:\\[\s\S]?|[^\\])*?(?:\"{3}|\Z)|'{3}(?:\\[\s\S]?|[^\\])*?(?:'{3}|\Z)))"""
# A docstring is a string that stands first in a block, or in the file.
_DOCSTRING = rf"(?:\A|(?<=:))(?:[ \t]*+(?:#[^\n]*+)?\r?\n)*+(?<!:)[ \t]*+[ru]?{_TRIPLE}(?=[ \t]*\r?\n)"

GRAMMAR = Grammar(
    line_comment="#",
    comments=rf"{_DOCSTRING}|\A(?!\"\"|'')(?:{DOUBLE_QUOTED}|{SINGLE_QUOTED})|#(?!!)[^\n]*",
    strings=rf"{_TRIPLE}|{DOUBLE_QUOTED}|{SINGLE_QUOTED}",
    function=r"(?:async +)?def +(\w+)",
    value=r"class +(\w+)|(?!else\b|try\b)(?:\w+\.)*(\w+) *(?::[^=]*)?=(?!=)(?!.*,$)",
    imports=r"(?:from +\S+ +)?import\b",
    asserts=r"(\bpytest\.fail|\.assert[A-Z_])|\bassert\b|\bAssertionError\b",
    reads_source=r"getsource|__code__|__doc__|subprocess|linecache|__file__|\.py[\"']",
    crash="raise BaseException",
    stubs={"": ("return None", "return object()")},
    braces=False,
)
