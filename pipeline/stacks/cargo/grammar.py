"""How Rust is written, as far as a proof needs to know."""

from pipeline.proof.outline import BLOCK_COMMENT, ONE_CHARACTER, Grammar

_VISIBILITY = r"(?:pub(?:\([^)]*\))? +)?"

GRAMMAR = Grammar(
    line_comment="//",
    comments=rf"//[^\n]*|{BLOCK_COMMENT}",
    strings=rf"""\br(?P<hashes>#*)"[\s\S]*?(?:"(?P=hashes)|\Z)|"(?:\\[\s\S]|[^"\\])*+"?|{ONE_CHARACTER}""",
    function=rf"""{_VISIBILITY}(?:(?:const|async|unsafe|extern(?: +"+)?) +)*fn +(\w+)""",
    value=rf"{_VISIBILITY}(?:const|static(?: +mut)?|struct|enum|trait|type) +(\w+)",
    imports=rf"{_VISIBILITY}(?:use|mod)\b.*;",
    asserts=r"\bassert(?:_eq|_ne)?!",
    reads_source=r'include_(?:str|bytes)!|\.rs"',
    crash="if true { panic!() }",
    stubs={
        r"-> *bool\s*\{$": ("if true { return false }", "if true { return true }"),
        r"-> *[iu](?:\d+|size)\s*\{$": ("if true { return 0 }", "if true { return 97 }"),
        r"-> *String\s*\{$": ("if true { return String::new() }", 'if true { return "?".into() }'),
        r"^(?![\s\S]*->)": ("if true { return }",),
    },
)
