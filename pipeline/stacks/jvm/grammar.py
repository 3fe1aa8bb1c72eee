"""How Java is written, as far as a proof needs to know."""

from pipeline.proof.outline import BLOCK_COMMENT, DOUBLE_QUOTED, ONE_CHARACTER, Grammar

_MODIFIERS = (
    r"(?:(?:public|protected|private|internal|static|final|abstract|synchronized|default|override|open|const|data"
    r"|suspend|@\w+) +)*"
)
_TYPE = r"[\w.]+(?:<[^()=]*>)?(?:\[\])*"

# Kotlin's functions are found too, where they have a block for a body.
GRAMMAR = Grammar(
    line_comment="//",
    comments=rf"//[^\n]*|{BLOCK_COMMENT}",
    strings=rf'"""[\s\S]*?"""|{DOUBLE_QUOTED}|{ONE_CHARACTER}',
    function=rf"{_MODIFIERS}(?:<[^()=]*> +)?(?!(?:new|return|throw|record|class|else)\b){_TYPE} +(\w+) *\(",
    value=rf"{_MODIFIERS}(?:(?:class|interface|enum|record|object|val|var) +(\w+)|{_TYPE} +(\w+) *=)",
    imports=r"import\b",
    asserts=r"(\bassert[A-Z]\w*\()|\bassert\b|\bAssertionError\b",
    reads_source=r'\.(?:java|kt)"',
    crash="if (true) throw new Error();",
    stubs={
        r"\bfun\b": ("if (true) throw Error();",),
        r"\bvoid +\w+ *\(": ("if (true) return;",),
        r"\bboolean +\w+ *\(": ("if (true) return false;", "if (true) return true;"),
        r"\b(?:int|long|short|byte|char|float|double) +\w+ *\(": (
            "if (true) return 0;",
            "if (true) return 97;",
        ),
    },
)
