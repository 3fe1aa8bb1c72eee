import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.github.description import compose

PARTS = {"verdict": "VERDICT", "change": "CHANGE", "proof": "PROOF", "footer": "FOOTER"}


@pytest.mark.parametrize(
    ("template", "middle"),
    [
        ("## Summary\n## Tests", "## Summary\n\nCHANGE\n\n## Tests\n\nPROOF"),
        ("## Summary <!-- why? -->\n## Tests", "## Summary <!-- why? -->\n\nCHANGE\n\n## Tests\n\nPROOF"),
        ("```\n# test\n```", "### Cause and change\n\nCHANGE\n\n### Proof\n\nPROOF\n\n```\n# test\n```"),
        ("## What\n<!-- open\n# Tests", "### Proof\n\nPROOF\n\n## What\n\nCHANGE\n\n<!-- open\n# Tests-->"),
    ],
    ids=["plain", "a comment on the heading", "a heading in a fence", "a comment left open"],
)
def test_our_parts_go_under_headings_that_a_reader_sees(template, middle):
    assert compose(PARTS, template) == f"VERDICT\n\n{middle}\n\nFOOTER"


@given(st.lists(st.sampled_from(["## Summary", "# Tests", "<!--", "-->", "```", "~~~", "\n", " text"])))
def test_no_template_loses_or_repeats_a_part(pieces):
    body = compose(PARTS, "".join(pieces))
    assert [body.count(part) for part in PARTS.values()] == [1, 1, 1, 1]
