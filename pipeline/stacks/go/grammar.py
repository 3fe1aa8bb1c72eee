"""How Go is written, as far as a proof needs to know."""

from pipeline.proof.outline import BLOCK_COMMENT, DOUBLE_QUOTED, ONE_CHARACTER, Grammar

_ZERO_VALUES = "defer func() { recover() }(); panic(0);"

GRAMMAR = Grammar(
    line_comment="//",
    comments=rf"//(?!go:)[^\n]*|{BLOCK_COMMENT}",
    strings=rf"{DOUBLE_QUOTED}|{ONE_CHARACTER}|`[^`]*`",
    function=r"func +(?:\([^)]*\) *)?(\w+)",
    value=r"(?:const|var|type) +(\w+)|(\w+)(?: +[\w.]+)? +=(?!=)",
    imports=r"""(?:import +)?(?:\w+ +)?"[^"]+"$""",
    asserts=r"(\*testing\.T\b|\btesting\.TB\b)",
    reads_source=r'\.go"|go/parser|os/exec|go:embed',
    crash="panic(0);",
    stubs={
        r"\) *bool *\{$": (_ZERO_VALUES, "return true;"),
        r"\) *error *\{$": (_ZERO_VALUES, "return struct{ error }{};"),
        "": (_ZERO_VALUES,),
    },
)
