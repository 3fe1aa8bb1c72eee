"""The edit tool's matching."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.fixers.model.editing import EditRefused, replace_once, rewritten


@given(
    st.binary().map(b"x".__add__), st.binary(), st.text(st.characters(codec="ascii", exclude_characters="\n"))
)
def test_an_edit_touches_no_other_byte(before, after, new):
    edited, line = replace_once(before + b"<the one place>" + after + b"\n", "<the one place>", new)
    assert (edited, line) == (before + new.encode() + after + b"\n", before.count(b"\n") + 1)


@pytest.mark.parametrize(("data", "old"), [(b"x = 1\nx = 1\n", "x = 1"), (b"aaa", "aa")])
def test_an_ambiguous_edit_is_refused(data, old):
    with pytest.raises(EditRefused, match="and again at line"):
        replace_once(data, old, "y")


def test_trailing_spaces_are_forgiven_and_indentation_is_not():
    assert replace_once(b"if a:  \n    b\n", "if a:\n    b", "c")[0] == b"c\n"
    with pytest.raises(EditRefused, match="line 1:\nif a:\n\tb"):
        replace_once(b"if a:\n\tb\n", "if a:\n    b", "c")


@pytest.mark.parametrize(
    ("encoding", "head", "given"),
    [
        ("utf-8", "", None),
        ("utf-8", "", "latin-1"),
        ("utf-8", "\ufeff", "latin-1"),
        ("utf-16-le", "\ufeff", None),
        ("utf-16-be", "\ufeff", None),
        ("latin-1", "#!/bin/python\n# -*- coding: latin-1 -*-\n", None),
        ("cp1250", '<?xml version="1.0" encoding="windows-1250"?>\n', None),
        ("cp1252", "", "cp1252"),
        ("utf-16-le", "", "utf-16-le"),
    ],
)
def test_a_file_stays_in_its_encoding(encoding, head, given):
    before, after = (f"{head}schön\n{word}\n".encode(encoding) for word in ("über", "für"))
    assert replace_once(before, "über", "für", given)[0] == after
    assert rewritten(before, f"{head.lstrip(chr(0xFEFF))}schön\nfür\n", given) == after


def test_an_ascii_file_that_declares_latin_1_is_written_in_it():
    assert replace_once(b"# coding: latin-1\nfuer\n", "fuer", "für")[0] == b"# coding: latin-1\nf\xfcr\n"


@pytest.mark.parametrize(
    ("data", "old", "new", "given", "why"),
    [
        (b"sch\xf6n fuer", "fuer", "für", None, "again with the file's `encoding`"),
        (b"sch\xf6n fuer", "fuer", "für", "no-such", "cannot be read as no-such"),
        (b"# coding: latin-1\n5 EUR", "EUR", "€", None, "latin-1, which has no '€'"),
        (b"sch\xf6n", r"sch\xf6n", "x", None, "give its `encoding`"),
        ("abc".encode("utf-16-le"), "abc", "x", None, "UTF-16 with no mark"),
        (b"\xff\xfea", "a", "x", None, "marked as utf-16-le but is not"),
        (b"sch\xf6n", "n", "ñ", "unicode_escape", "cannot be read as"),
        (b"a\nb\n", "1\ta\n2\tb", "x", None, "line numbers"),
    ],
)
def test_what_would_spoil_a_file_is_refused_with_the_way_round(data, old, new, given, why):
    with pytest.raises(EditRefused, match=why):
        replace_once(data, old, new, given)


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"a\rb\rc\r", b"1\r2\rc\r"), (b"x\ny\nz\na\r\nb\r\n", b"x\ny\nz\n1\r\n2\r\n"), (b"a\r\nb", b"1\r\n2")],
)
def test_new_lines_end_as_their_neighbours_do(before, after):
    assert replace_once(before, "a\nb", "1\n2")[0] == after
