import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.github.pull_template import compose

PARTS = {"verdict": "VERDICT", "change": "CHANGE", "proof": "PROOF", "link": "LINK", "footer": "FOOTER"}


@pytest.mark.parametrize(
    ("template", "middle"),
    [
        ("## Summary\n## Tests", "## Summary\n\nCHANGE\n\n## Tests\n\nPROOF"),
        ("## Summary <!-- why? -->\n## Tests", "## Summary <!-- why? -->\n\nCHANGE\n\n## Tests\n\nPROOF"),
        ("## Summary\n- fix\n## Tests", "## Summary\n\nCHANGE\n\n- fix\n## Tests\n\nPROOF"),
        ("```\n# test\n```", "### Cause and change\n\nCHANGE\n\n### Proof\n\nPROOF\n\n```\n# test\n```"),
        ("## What\n<!-- open\n# Tests", "### Proof\n\nPROOF\n\n## What\n\nCHANGE\n\n<!-- open\n# Tests-->"),
    ],
    ids=[
        "plain",
        "a comment on the heading",
        "an option called fix",
        "a heading in a fence",
        "a comment left open",
    ],
)
def test_our_parts_go_under_headings_that_a_reader_sees(template, middle):
    assert compose(PARTS, template) == f"VERDICT\n\n{middle}\n\nLINK\n\nFOOTER"


@pytest.mark.parametrize(
    ("template", "order"),
    [
        (
            "## What type of PR is this?\n- [ ] Bug\n## Description\n## Related Tickets\n- Closes #\n## QA",
            ["What type", "[ ] Bug", "## Description", "CHANGE", "## Related", "LINK", "## QA", "PROOF"],
        ),
        (
            "#### What this PR does / why we need it:\n#### Which issue(s) this PR fixes:\n#### Notes",
            ["PROOF", "What this PR does", "CHANGE", "Which issue", "LINK", "Notes"],
        ),
        (
            "**Why**\n\nFixes #123 <!-- its number -->\n\nTest plan\n---\n**Type of change**",
            ["**Why**", "CHANGE", "LINK <!-- its number -->", "Test plan\n---", "PROOF", "Type of change"],
        ),
    ],
)
def test_a_template_is_filled_where_it_asks(template, order):
    body = compose(PARTS, template)
    assert sorted(order, key=body.index) == order and "Closes #" not in body and "#123" not in body


@given(
    st.lists(
        st.sampled_from(
            [
                "## Summary",
                "# Tests",
                "<!--",
                "-->",
                "```",
                "~~~",
                "Closes #",
                "## Related issue",
                "\n",
                " text",
            ]
        )
    )
)
def test_no_template_loses_or_repeats_a_part(pieces):
    body = compose(PARTS, "".join(pieces))
    assert [body.count(part) for part in PARTS.values()] == [1] * 5
