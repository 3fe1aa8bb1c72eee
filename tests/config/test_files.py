import codecs
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.files import as_text, decode
from pipeline.errors import UsageError

SAVED_AS = {
    "utf-8": str.encode,
    "utf-8 with a BOM": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
}
# With its default scoring, the library misreads each of these in at least one encoding.
SHORT = [
    "José",
    "Müller",
    "# €\n",
    "pytest>=8  # €\nrequests==2.32.0\n",
    '{"author":"© 2024 Acme™"}',
    'test = "ÉTÉ À PARIS"\n',
    "£5 \N{EN DASH} “quoted” …",
]


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_a_short_file_reads_the_same_in_every_encoding(saved_as):
    for text in ["", "3.11", "# -*- coding: cp1252 -*-\né", *SHORT]:
        assert decode(SAVED_AS[saved_as](text), "notes") == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a\ufeff")))
def test_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode(), "notes") == text


@pytest.mark.parametrize(
    "data",
    [gzip.compress(b"x", mtime=0), b"abc\0de", b"\x81\x8d", b"\0" * 8],
    ids=["archive", "nul", "no encoding", "zeros"],
)
def test_anything_else_is_refused_by_name(data):
    with pytest.raises(UsageError, match=r"^notes is not a text file; save it as"):
        decode(data, "notes")
    assert as_text(data) == ""
