import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.github.codeowners import reviewers

RULES = """\ufeff* @everyone\r
*.js @web someone@example.com # ask @not-an-owner\r
/docs/* @acme/writers
/app/[id]/ @routes
/broken[ @brackets
/vendor/
my\\ notes.txt @spaces
"""


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("cart.py", ["everyone"]),
        ("src/a.js", ["web"]),
        ("docs/a.md", ["acme/writers"]),
        ("docs/deep/a.md", ["everyone"]),
        ("app/[id]/page.ts", ["routes"]),
        ("app/i/page.ts", ["everyone"]),
        ("broken[", ["brackets"]),
        ("vendor/a.js", []),
        ("my notes.txt", ["spaces"]),
    ],
)
def test_the_last_matching_rule_wins(path, expected):
    assert reviewers(RULES, [path]) == expected


def test_each_owner_is_named_once():
    assert reviewers(RULES, ["a.js", "a.py", "b.js"]) == ["web", "everyone"]


@given(st.text("ab/*?[]\\^#! \n\t@-."), st.text("ab/[] ."))
def test_any_file_gives_owners_that_it_names(text, path):
    assert all(f"@{name}" in text for name in reviewers(text, [path]))
