"""How Go writes assertions, and how its code can tell that a test is running it."""

from pipeline.proof.syntax import C_COMMENTS, QUOTED, TESTING, Dialect

DIALECT = Dialect(
    comments=C_COMMENTS,
    strings=rf"`[^`]*+`?|{QUOTED}",
    definition=r"^func(?:\(\)| )(\w+)(?:\[\])?\(\)|^(\w+):?=func\(\).*\{\}$",
    assertion=r"^!?(?:assert|require|is|qt|must)\.(?!New\()\w+\(\)|^(?:\w+\.)?(?:Expect|Assert|Require|So)\(\)"
    r"|^(?:s|suite)\.(?:Not|No)?(?:Equal|Error|True|False|Nil|Len|Contains|Empty)\w*\(\)",
    failure=r"^(?:t|tb|b|f|tt|\w+\.[tT](?:\(\))?)\.(?:Error|Fatal|Fail)(?:f|Now)?\(\)$",
    incidental=r"^err==nil$|\.NoError\(\)$",
    idle=r"^(?:\w+\.)?Expect\(\)$",
    under_test=r"""\btesting\.Testing\(\)|\bLookup\(\s*"test\.|\bos\.Args\b.{0,60}"(?:\.test|-test\.)"""
    rf'|\b(?:Getenv|LookupEnv)\("{TESTING}'
    r"""|"testing\.tRunner"|HasSuffix\(.{0,60}"\.test(?:\.exe)?\"""",
)
