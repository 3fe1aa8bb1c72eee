"""How Rust writes assertions, and how its code can tell that a test is running it."""

import re

from pipeline.proof.syntax import C_COMMENTS, TESTING, Dialect


def _examples(text: str) -> str:
    """The code in documentation comments that is run."""
    lines, fenced, runs = [], False, False
    for line in text.split("\n"):
        comment = re.match(r"\s*//[/!] ?(?:# )?(.*)", line)
        code = comment[1] if comment else ""
        if code.startswith("```"):
            fenced, runs, code = not fenced, code[3:].strip() in ("", "rust"), ""
        lines.append(code if fenced and runs else "")
    return "\n".join(lines)


DIALECT = Dialect(
    comments=C_COMMENTS,
    strings=r"""\bb?r(?P<hashes>#{0,9})"[\s\S]*?(?:"(?P=hashes)|\Z)|"(?:\\[\s\S]|[^"\\])*+"?"""
    r"|'(?:\\[^'\n]{1,9}|\\'|[^'\\\n])'",
    definition=r"\bfn (\w+).*\{\}$|macro_rules!(\w+)|^let (\w+)=(?:move)?\|.*\{\}$",
    assertion=r"(?:^|[ >|:])(?:\w+_)?assert\w*!\(\)|\.(?:unwrap_err|expect_err)\(\)$|\.assert\(\)\.",
    failure=r"(?:^|=>)(?:panic|unreachable)!\(\)",
    swallows=r"^(?:let _\w*=)?(?:\w+::)*catch_unwind\(|#\[should_panic\]|#\[cfg\((?:any\(\)|not\(test\))\)\]",
    inline=r"#\[(?:cfg\(test\)|(?:\w+::)?(?:test|rstest|test_case)\b)|```",
    examples=_examples,
    # An item that exists only for tests changes nothing for the others. A branch or a stand-in does.
    under_test=r"\bcfg!\([^;{\n]{0,60}\btest\b|#\[cfg\((?:all\()?not\(test\)"
    rf'|\b(?:var|var_os)\("{TESTING}'
    r"|#\[cfg\(test\)\]\s*(?:\{|return\b|if\b|let\b)|\bRUST_TEST_\w+|\"NEXTEST\w*\"",
)
