"""Which encoding a file that is edited must stay in. It is never guessed: a wrong guess spoils the file."""

import codecs
import re

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_FOR_FILES = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")
"""Python has these too, and the first takes quadratic time."""
_DECLARED = re.compile(
    rb"""\A(?:[^\n]*\n)?[ \t]*(?:(?:\#|//|/\*|;|--|%)[^\n]*?coding[:=]|<\?xml[^\n>]*?encoding=|@charset)"""
    rb"""[ \t]*["']?([-\w.]+)"""
)
_IN_A_PAGE = re.compile(rb"""(?is)\s*<(?:!doctype|html|head).*?<meta [^<>]*?charset=["']?([-\w.]+)""")


def encoding_of(data: bytes, given: str | None = None) -> str | None:
    """None if the file is not UTF-8, and neither it nor the caller says what it is."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    plainly_utf_8 = not data.isascii() and b"\0" not in data and _fits(data, "utf-8")
    for name in (declared_in(data), None if plainly_utf_8 else given):
        if name and _fits(data, name):
            return name
    return "utf-8" if _fits(data, "utf-8") else None


def declared_in(data: bytes) -> str | None:
    found = _DECLARED.match(data[:500]) or _IN_A_PAGE.match(data[:1024])
    return found[1].decode() if found else None


def _fits(data: bytes, encoding: str) -> bool:
    try:
        is_for_files = codecs.lookup(encoding).name not in _NOT_FOR_FILES
        return is_for_files and data.decode(encoding).encode(encoding) == data
    except (LookupError, ValueError):
        return False


def decoded(data: bytes, encoding: str | None) -> str:
    """Encoding it again in the same way gives every byte back."""
    return data.decode(encoding or "utf-8", "surrogateescape")


def shown(text: str) -> str:
    """With each byte that could not be decoded as `\\xNN`."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace").removeprefix("\ufeff")
