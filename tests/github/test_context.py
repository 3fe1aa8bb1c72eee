"""What reaches the fixer of a conversation on GitHub, and what people are told did not."""

import pytest

from pipeline.config.settings import Settings
from pipeline.gates.wording import omission_lines
from pipeline.github.client.connection import GitHub
from pipeline.github.conversation import Occasion
from pipeline.github.forge import GitHubForge
from pipeline.github.reading import read_request
from pipeline.runs.change import Options, Repository
from pipeline.runs.identifiers import now
from tests.fakes.github import FakeGitHub
from tests.untrusted.test_context import PNG

LONG = "".join(f"line_{number} = {number}\n" for number in range(1, 31))


@pytest.fixture(scope="module")
def hub():
    with FakeGitHub() as hub:
        yield hub


@pytest.fixture
def repository(hub):
    return hub.repository(f"acme/shop-{hub.next_id()}", {"long.py": LONG}, private=False)


@pytest.fixture
def read(hub, tmp_path):
    settings = Settings(home=tmp_path, github=hub.settings(), model={"name": "anthropic:made-up"})

    def read(subject, by="maintainer", at=None, **where):
        named = Repository(forge="github", name=subject.repository.full_name)
        forge = GitHubForge(settings, named, Options(), lambda: GitHub(settings))
        occasion = Occasion(subject.number, subject.is_pull, at or now(), **where)
        return read_request(forge, forge.api.issues.get(subject.number), by, occasion)

    return read


def withheld(read):
    return "\n".join(omission_lines(read.request.dropped))


def test_every_unresolved_thread_comes_whole_with_its_range_and_the_code_that_it_was_written_on(
    repository, read
):
    pull = repository.open_pull({"notes.txt": "one\ntwo\n"})
    inline = [
        ("long.py", range(11, 22), "```suggestion\npass\n```"),
        ("notes.txt", 2, "FIRST"),
        ("long.py", 1, "SETTLED"),
    ]
    ranged, outdated, settled = pull.review("commented", "THE-REVIEWS-BODY", inline=inline).comments
    settled.resolved = True
    outdated.reply("Agreed, please do that.")
    pull.push({"notes.txt": "zero\none\nand a half\n"})

    asked = read(pull)
    text = asked.request.report
    assert f"pull request #{pull.number}" in text and "THE-REVIEWS-BODY" in text
    assert "Thread 1: long.py, lines 11 to 22" in text and "line_11 = 11" in text and "line_22 = 22" in text
    assert "line_23" not in text and "```suggestion" in text
    after = text.partition("Thread 2: notes.txt, line 2")[2]
    assert sorted(order := ["has changed since", " two", "FIRST", "Agreed"], key=after.index) == order
    assert "SETTLED" not in text and "a resolved review thread: on long.py" in withheld(asked)
    assert asked.request.threads == (outdated.id,)
    assert read(pull, "reviewer").request.threads == (ranged.id, outdated.id)
    assert "SETTLED" in read(pull, thread=settled.id).request.report


def test_a_writers_reply_vouches_for_the_finding_that_began_its_thread_and_for_no_other(repository, read):
    pull = repository.open_pull({"notes.txt": "one\n"})
    inline = [("notes.txt", 1, "TAKEN-UP"), ("notes.txt", 1, "IGNORED")]
    finding, _ = pull.review("commented", by="critic[bot]", inline=inline).comments
    finding.reply("BY-A-STRANGER", by="stranger")
    finding.reply("/fixbox fix")
    asked = read(pull, thread=finding.id)
    assert [word in asked.request.report for word in ("TAKEN-UP", "IGNORED", "BY-A-STRANGER")] == [
        True,
        False,
        False,
    ]
    assert "a comment by a bot: by critic[bot]. To include it, quote it" in withheld(asked)


def test_twenty_strangers_crowd_out_no_instruction(repository, read):
    issue = repository.open_issue("Totals", "Too high.")
    issue.comment("Keep the signature as it is")
    for number in range(20):
        issue.comment("+1", by=f"fan{number}")
    asked = read(issue)
    assert "Keep the signature as it is" in asked.request.report
    assert "without write access (\u00d720): by fan0" in withheld(asked)


def test_links_into_the_same_repository_are_followed_as_they_stood(hub, repository, read):
    other = hub.repository("acme/other", {"long.py": "ELSEWHERE\n"})
    other.open_issue("ELSEWHERE", "ELSEWHERE")
    repository.open_issue("Earlier", "LINKED <!-- HIDDEN --> and see #2")
    repository.open_issue("Second hand", "UNLINKED")
    repository.open_issue("Changed", "Harmless.").edit(body="SWAPPED", by="stranger")
    lines = f"{repository.url}/blob/{repository.head}/long.py#L3-L4"
    body = f"As #1, `#2` and [this]({repository.url}/issues/3), #99, "
    body += f"acme/other#1 {other.url}/blob/main/long.py#L1\n"
    issue = repository.open_issue("Totals", f"{body}{lines} [x]({repository.url}/blob/main/long.py#L30)")
    issue.comment("See #2", by="stranger")
    issue.comment(f"Unseen: []({repository.url}/issues/2) ![]({repository.url}/issues/2)")
    asked = read(issue)
    text = asked.request.report
    assert all(word in text for word in ("LINKED", "3  line_3 = 3", "line_4", "line_30"))
    assert not any(word in text for word in ("HIDDEN", "UNLINKED", "SWAPPED", "ELSEWHERE", "line_5"))
    for gap in (
        "another repository: acme/other",
        ": linked #99. To include it, correct it",
        "the request: linked #3",
    ):
        assert gap in withheld(asked)


@pytest.mark.parametrize("private", [False, True])
def test_uploads_are_fetched_with_no_credential_and_nothing_else_is(hub, repository, read, private):
    repository.private = private
    log = repository.upload(b"fine\n" * 50_000 + b"KeyError: 'price'\n" + b"fine\n" * 50_000, "ci.log")
    shot, foreign = repository.upload(PNG), f"{hub.url}/_storage/elsewhere.png"
    asked = read(repository.open_issue("Totals", f'[ci.log]({log})\n\n<img src="{shot}"> ![]({foreign})'))
    assert asked.images == (PNG,) and "This is image 1." in asked.request.report
    assert ("KeyError: 'price'" in asked.request.report) != private
    assert ("would not hand over: the file ci.log" in withheld(asked)) == private
    assert "kept outside GitHub" in withheld(asked) and hub.requests("elsewhere") == []
