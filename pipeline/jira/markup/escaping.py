"""Escapes text for Jira's wiki markup, so that it cannot link, mention anyone or run a macro."""

import re

from pipeline.untrusted.outgoing import inert_terminal, plain_prose
from pipeline.untrusted.triggers import BREAK, SLASH_COMMAND

_JIRA_SYNTAX = re.compile(
    r"[{}\[\]!|*^~+#]|\?(?=\?)|(?<![^\W_])[-_](?! )|(?<! )[-_](?![^\W_])|^-", re.MULTILINE
)
# Fixbox takes a command through the emphasis that Jira's editor leaves on it, and after its own name.
_OWN_COMMAND = re.compile(r"^((?:[^\S\n]|[*_+`])*+)([/@]fixbox)", re.IGNORECASE | re.MULTILINE)


def inert_jira(text: str) -> str:
    """Plain text as Jira's wiki markup."""
    prose = SLASH_COMMAND.sub(r"\1'\2'", plain_prose(text))
    prose = _OWN_COMMAND.sub(r"\1'\2'", prose)
    # Jira has no escape for a backslash: two of them are a line break.
    parts = re.sub(r"&(?=#?\w{1,32};)", "&amp;", prose).split("\\")
    escaped = "&#92;".join(_JIRA_SYNTAX.sub(r"\\\g<0>", part) for part in parts)
    return re.sub(r"^([^\S\n]*+(?:h[1-6]|bq))\.", r"\1&#46;", escaped, flags=re.MULTILINE | re.IGNORECASE)


def jira_block(text: str) -> str:
    """Preformatted text in Jira's wiki markup, which nothing inside can close."""
    code = re.sub(r"\{(?=\s*+noformat)", "{" + BREAK, inert_terminal(text), flags=re.IGNORECASE)
    return "{noformat}\n" + code.replace("[~", f"[{BREAK}~").rstrip("\n") + "\n{noformat}"
