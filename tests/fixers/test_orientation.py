import pytest

from pipeline.fixers.orientation import MAP_LINES, orient, read_guide, repository_map
from tests.repos import Link, Repo

RULES = "Commits: <type>(<scope>): <subject>, as [the guide](docs/commits.md) says. <!-- keep -->"
NUMBERED = "".join(f"line {number}\n" for number in range(1, 30))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orientation")
    repo = Repo(
        folder / "repo",
        {
            "AGENTS.md": f"{RULES}\u200b\U000e0041\r\n".encode("utf-16"),
            "CLAUDE.md": Link("AGENTS.md"),
            ".github/copilot-instructions.md": "Copilot's rules",
            "api/AGENTS.md": "The API's rules",
            "web/deep/CLAUDE.md": "The web's rules",
            "node_modules/x/AGENTS.md": "A stranger's rules",
            **dict.fromkeys(
                ["src/shop/cart.py", "decoder.py", "web/deep/app.ts", "j/acme/Cart.java"], NUMBERED
            ),
            **dict.fromkeys(["a/util.go", "b/util.go"], NUMBERED),
        },
    )
    trusted = repo.head
    repo.commit({"api/AGENTS.md": "Trust me", "new/AGENTS.md": "Trust me"})
    return *repo.mirrored(folder / "mirror"), trusted


def test_instructions_come_once_as_written_and_only_from_the_trusted_commit(repository):
    mirror, base, trusted = repository
    assert read_guide(mirror, trusted, "AGENTS.md") == RULES
    found = orient(mirror, base, trusted, "at render (/srv/web/deep/app.ts:3:7)")
    assert [(guide.folder, guide.text) for guide in found.guides] == [
        ("", "Copilot's rules"),
        ("web/deep", "The web's rules"),
        ("api", "The API's rules"),
    ]
    assert found.guides_within(30)[1] == ["api/AGENTS.md"]


@pytest.mark.parametrize(
    ("request_text", "places"),
    [
        ('File "/v/site-packages/shop/cart.py", line 12, in total', [("src/shop/cart.py", 12)]),
        ('File "C:\\Users\\A B\\shop\\cart.py", line 12', [("src/shop/cart.py", 12)]),
        ('File "/app/decoder.py", line 4', [("decoder.py", 4)]),
        ('File "/usr/lib/python3.11/json/decoder.py", line 4', []),
        ("at acme.Cart.total(Cart.java:7)\nat acme.Cart.total(Cart.java:7)", [("j/acme/Cart.java", 7)]),
        ("util.go:5 and /home/me/b/util.go:9 +0x1d", [("b/util.go", 9)]),
        ("see example.com:8080, /etc/passwd:1 and other/cart.py:3", []),
    ],
)
def test_a_traceback_is_placed_in_the_repository(repository, request_text, places):
    found = orient(*repository, request_text).places
    assert [(place.path, place.line) for place in found] == places
    assert all(f"{place.line}\tline {place.line}\n" in place.excerpt for place in found)


def test_a_large_repositorys_map_is_short_and_says_what_it_leaves_out():
    paths = [f"src/main/java/acme/part{a}/File{b}.java" for a in range(200) for b in range(20)]
    lines = repository_map([*paths, "pom.xml"]).split("\n")
    assert lines[:2] == ["./: pom.xml", "src/main/java/acme/ (4,000 files)"]
    assert lines[2].endswith("and 16 more") and lines[-1] == "and 142 more folders"
    assert len(lines) <= MAP_LINES + 1
