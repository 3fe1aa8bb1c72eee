"""How JavaScript or TypeScript is written, as far as a proof needs to know."""

from pipeline.proof.outline import BLOCK_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED, Grammar

_MODIFIERS = (
    r"(?:(?:export|default|declare|abstract|async|static|public|private|protected|readonly|get|set) +)*"
)
_ASSIGNED = r"(?:(?:const|let|var) +|(?:[\w$]+\.)+)?([\w$]+) *(?::[^=]*)?= *"
_FUNCTION = r"(?:async\b *)?(?:function\b|(?:<[^>]*>)?\([^()]*(?:\)[^=]*=>|$)|[\w$]+ *=>)"
# A slash starts a regular expression only where a value may start.
_REGULAR_EXPRESSION = (
    r"(?:(?<=[=(,:!&|?\[])|(?<=[=(,:&|?\[> n] ))/(?![/*])(?:\\.|\[(?:\\.|[^\]\\\n])*+\]?|[^/\\\n\[])++/?"
)

GRAMMAR = Grammar(
    line_comment="//",
    comments=rf"//[^\n]*|{BLOCK_COMMENT}",
    strings=rf"{DOUBLE_QUOTED}|{SINGLE_QUOTED}|`(?:\\[\s\S]|[^`\\])*+`?|{_REGULAR_EXPRESSION}",
    function=rf"{_MODIFIERS}(?:function\b[ *]*([\w$]+)|{_ASSIGNED}(?={_FUNCTION})|([\w$]+): *(?={_FUNCTION})"
    r"|(?!(?:if|for|while|switch|catch|function)\b)[*#]?([\w$]+) *(?:<[^>]*>)?(?=\([^()]*\)[^=;()]*\{))",
    value=rf"{_MODIFIERS}(?:(?:class|interface|enum|type) +([\w$]+)|{_ASSIGNED}(?![=> ]|require\())",
    imports=r"import\b|export\b.*\bfrom\b|(?:const|let|var)\b.*\brequire\(",
    asserts=r"\bassert\b|\bexpect\(|\bAssertionError\b",
    reads_source=r"readFile|child_process|\?raw|\w\.toString\(\)\)?\.(?:to|includes|match|indexOf)"
    r"|\((?:String\([\w.]+\)|[\w.]+\.toString\(\)), */",
    crash="throw new Error();",
    stubs={"": ("return;", "return {};")},
)
