"""How JavaScript and TypeScript write assertions, and how their code can tell that a test is running it."""

from pipeline.proof.syntax import C_COMMENTS, QUOTED, TESTING, Dialect

# A slash starts a regular expression only where a value can stand.
_REGEX = (
    r"(?:(?<=[(,=:\[!&|?])|(?<=[(,=:\[!&|?>] )|(?<=  )|(?<=return ))"
    r"/(?![*/>])(?:\\.|\[(?:\\.|[^\]\\\n]){0,80}+\]|[^/\\\n\[]){1,200}+/"
)
_MODE = r"(?:NODE_ENV|\bMODE|npm_lifecycle_event)\b[\"'\]]{0,2}"

DIALECT = Dialect(
    comments=C_COMMENTS,
    strings=rf"`(?:\\[\s\S]|[^`\\])*+`?|{QUOTED}|{_REGEX}",
    titled=r"^(?:await |return )?(?:[xf]?it|x?test|specify|(?:t|st|tap|suite|Deno)\.test)"
    r"(?:\.(?!before|after|describe|extend)\w+(?:\(\)|\")?)*\(\)$",
    definition=r"^(?:export |default |async )*function[ *]([\w$]+)"
    r"|^(?:export )?(?:const |let |var |[\w$]+\.)*([\w$]+)="
    r"(?:async ?)?(?:function\b|(?:\(\)(?::[^=]*)?|\w+)=>)"
    r"|^(?:static |async )*(?!function|switch)([\w$]+)\(\)\{\}$",
    assertion=r"(?:^|[ >&])(?:assert\w*|(?:chai\.)?expect\w*)(?:\.\w+)*(?:<.*>)?\(\)"
    r"|\.should\b|\)\.expect\w*\(\)"
    r"|(?:^|[ >])(?:t|st|tt|s2t|test)\.(?!end|plan|test|log|comment|skip|todo|mock|pass|teardown|after|before"
    r"|diagnostic|timeout|context|on\b|toString)(?:assert\.)?\w+\(\)$"
    r"|^(?:strictEqual|deepStrictEqual|deepEqual|equal|ok|throws)\(\)$",
    failure=r"^(?:assert\.|t\.|expect\.)?fail\(\)$|^throw new (?:assert\.)?AssertionError",
    incidental=r"\.ifError\(\)$",
    idle=r"^(?:await )?expect\(\)(?:\.(?:not|to|be|resolves|rejects|to[A-Z]\w+|equal|eql))*$",
    catches="",
    swallows=r"\.catch\((?:\(\w*\)|\w+)=>(?:\{\}|null|undefined)\)$|\.catch\(function\(\w*\)\{\}\)$",
    inline=r"import\.meta\.vitest",
    under_test=r"\b(?:JEST_WORKER_ID|VITEST(?:_WORKER_ID|_POOL_ID)?|NODE_TEST_CONTEXT|MOCHA_WORKER_ID)\b"
    rf"""|{_MODE}\)?\s*[!=]==?\s*["'`]test|["'`]test["'`]\s*[!=]==?[^;\n]{{0,30}}{_MODE}"""
    r"|\btypeof\s+(?:global(?:This)?\.)?(?:jest|vi|describe|expect|it)\s*[!=]=|\b__vitest_\w+"
    r"|\bglobal(?:This)?\.(?:jest|describe|it|expect)\b(?!\s*=[^=])"
    rf"""|\benv(?:\.|\[["'`]){TESTING}"""
    r"|(?:\bprocess\.(?:argv|execArgv)|\.stack\b|\brequire\.main\b|\bmodule\.parent\b)"
    r".{0,80}(?:jest|mocha|vitest|--test\b|node:test|\.test\.)",
)
