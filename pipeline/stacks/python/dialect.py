"""How Python writes assertions, and how its code can tell that a test is running it."""

import re

from pipeline.proof.syntax import QUOTED, TESTING, Dialect

_EXAMPLE = re.compile(r"(?m)^[ \t]*>>> (.*)((?:\n(?![ \t]*(?:>>>|\"\"\"|'''|$)).*)*)")
_RUNNER = r"""["'](?:_?pytest|py\.test|unittest|nose2?|doctest)[\w.]{0,40}["']"""


def _examples(text: str) -> str:
    """Each doctest that expects some output, as an assertion."""
    lines, line, seen = [""] * (text.count("\n") + 1), 0, 0
    for example in _EXAMPLE.finditer(text):
        line, seen = line + text.count("\n", seen, example.start()), example.start()
        output = [part for part in map(str.strip, example[2].split("\n")) if not part.startswith("... ")]
        if "".join(output).strip(".") and "+SKIP" not in example[0]:
            lines[line] = f"assert {example[1].partition('  #')[0]!r} == {' '.join(output).strip()!r}"
    return "\n".join(lines)


DIALECT = Dialect(
    comments=r"#[^\n]*|\\(?=\n)",
    strings=r"(?:\b[rbufRBUF]{1,2})?(?:"
    + "|".join(rf"{quotes}(?:\\[\s\S]|[^\\])*?(?:{quotes}|\\?\Z)" for quotes in ('"""', "'''"))
    + f"|{QUOTED})",
    indented=True,
    definition=r"\bdef (\w+)|^(?:\w+\.)*(\w+)=lambda\b",
    assertion=r"^assert\b|^(?:await |return )?[\w.()\[\]]*?\b_?assert\w*\(\)"
    r"|^(?:\w+=)?(?:pytest\.)?(?:raises|warns|deprecated_call)\(\)"
    r"|^(?:eq_|ok_|expect)\(\)|\.fnmatch_lines\(\)",
    failure=r"^raise (?:AssertionError|self\.failureException)|^(?:self|pytest)\.fail\(\)"
    r"|^assert (?:False|0)(?:,|$)",
    catches=r"^$|\b(?:AssertionError|Exception|BaseException|failureException)\b",
    swallows=r"suppress\(.*\b(?:AssertionError|Exception|BaseException)\b|[rR]aises\(AssertionError\)",
    inline=r"(?m)^[ \t]*(?:>>> |(?:async )?def test)",
    examples=_examples,
    under_test=r"\bPYTEST_(?:CURRENT_TEST|VERSION|XDIST_WORKER)\b|\b_called_from_test\b"
    rf"|{_RUNNER}\s+(?:not\s+)?in\b|\bmodules(?:\.get\(|\[)\s*{_RUNNER}"
    r"""|["']test["']\s+(?:not\s+)?in\s+sys\.argv|sys\.argv\[0\].{0,40}["'][^"'\n]{0,20}test"""
    r"""|(?:\bstack\(\)|_stack\(\)|_getframe\(|\bco_(?:file)?name|\.function\b).{0,80}["']test"""
    r"""|["']test\w{0,40}["']\s+in\b.{0,80}(?:stack\(\)|_getframe\(|\bco_(?:file)?name|\.function\b)"""
    rf"""|\b(?:environ(?:\.get)?|getenv)[(\[]\s*["']{TESTING}|["']{TESTING}["']\s+in\s+(?:os\.)?environ"""
    rf"|{_RUNNER}.{{0,80}}\bsys\.(?:modules|argv)",
)
