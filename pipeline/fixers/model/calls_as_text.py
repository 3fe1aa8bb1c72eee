"""A tool call that the server did not recognise arrives as text, and must not pass for a summary."""

import re
from collections.abc import Collection

_MARKUP = re.compile(
    r"<(?:\w+:)?(?:tool_calls?|tool_use|tool_code|function_calls?)>|<function[= ]|<invoke name="
    r"|\[TOOL_(?:CALLS|REQUEST)\]|<\|(?:python_tag|tool_calls?\w*)\|?>|\bto=functions\.|```tool_(?:code|call)"
    "|\N{FULLWIDTH VERTICAL LINE}tool\N{LOWER ONE EIGHTH BLOCK}call"
)
_INLINE_CODE = re.compile(r"(?<!`)`[^`\n]+`(?!`)")
_ALONE_ON_ITS_LINE = re.compile(r"^ *`([^`\n]+)` *$", re.MULTILINE)
_NAME = r"""["'](?:name|tool|tool_name|function|action)["']\s*:\s*["'](?:functions\.)?"""
_ARGUMENTS = re.compile(r"""["'](?:arguments|parameters|args|input|action_input|command)["']\s*:""")


def holds_a_call(text: str, tools: Collection[str]) -> bool:
    """A summary may quote such markup in backticks, or show JSON that names no tool of ours."""
    prose = _INLINE_CODE.sub("", _ALONE_ON_ITS_LINE.sub(r"\1", text)).strip()
    names = "|".join(tools)
    if _MARKUP.search(prose) or re.search(rf"(?m)^\[?(?:{names})\(\w+=|^<(?:{names})>", prose):
        return True
    bare_json = re.match(r"(?:```\w*\s*)?\[?\s*\{", prose)
    named = re.search(_NAME + (r"\w" if bare_json else rf"""(?:{names})["']"""), prose)
    only_a_name = re.fullmatch(rf"""\{{\s*{_NAME}(?:{names})["']\s*\}}""", prose)
    return bool(only_a_name or (named and _ARGUMENTS.search(prose)))
