"""How Java and Kotlin write assertions, and how their code can tell that a test is running it."""

from pipeline.proof.syntax import C_COMMENTS, QUOTED, TESTING, Dialect

DIALECT = Dialect(
    comments=C_COMMENTS,
    strings=rf'"""[\s\S]*?(?:"""|\Z)|{QUOTED}',
    definition=r"\bfun (?:\w+\.)?(\w+)\(\)|\bfun`([^`]*)`|(\w+)=\(\)->"
    r"|(?<!\bnew)(?<!\bclass)(?<!-)[ >\]](\w+)\(\)(?:throws [\w.,]+)?\{\}$",
    assertion=r"^assert\b|(?:^|[ >=])(?:\w+\.)*(?:assert\w+|verify\w*|expectThrows)(?:<.*>)?(?:\(\)|\{\})"
    r"|\bshould(?:Be|Not|Throw|Have|Contain|Equal)|\.andExpect\(\)|^\w+\.expect(?:Message)?\(\)$",
    failure=r"^(?:\w+\.)*fail\(\)$|^throw (?:new )?Assertion\w*Error",
    idle=r"^(?:\w+\.)*assertThat\(\)(?:\.(?:as|describedAs)\(\))?$",
    catches=r"\b(?:Assertion\w*Error|Throwable|Error)\b",
    swallows=r"^runCatching\{[^.]*$|expected=AssertionError",
    under_test=r"""["'](?:org\.junit|junit\.|org\.testng|surefire\.|org\.gradle\.test\.worker)"""
    rf'|\bgetenv\("{TESTING}'
    r"""|(?:getClassName\(\)|\.className|getStackTrace\(\)).{0,80}"[^"\n]{0,20}(?:[jJ][uU]nit|Test")""",
)
