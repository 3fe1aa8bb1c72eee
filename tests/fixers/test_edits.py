"""The edit tool's matching."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.fixers.model.editing import EditRefused, replace_once


@given(st.binary(), st.binary(), st.text().filter(lambda text: "\n" not in text))
def test_an_edit_touches_no_other_byte(before, after, new):
    edited, line = replace_once(before + b"<the one place>" + after, "<the one place>", new)
    assert (edited, line) == (before + new.encode() + after, before.count(b"\n") + 1)


@pytest.mark.parametrize(("data", "old"), [(b"x = 1\nx = 1\n", "x = 1"), (b"aaa", "aa")])
def test_an_ambiguous_edit_is_refused(data, old):
    with pytest.raises(EditRefused, match="and again at line"):
        replace_once(data, old, "y")


def test_trailing_spaces_are_forgiven_and_indentation_is_not():
    assert replace_once(b"if a:  \n    b\n", "if a:\n    b", "c")[0] == b"c\n"
    with pytest.raises(EditRefused, match="line 1:\nif a:\n\tb"):
        replace_once(b"if a:\n\tb\n", "if a:\n    b", "c")
