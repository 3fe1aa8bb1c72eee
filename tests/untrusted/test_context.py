"""Every word that a reader could see is in the context or listed as left out, and hidden text never is."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.gates.wording import omission_lines
from pipeline.jira.markup.text import clean_markup, command_in, with_own_name
from pipeline.untrusted.context import CONVERSATION_LIMIT, build_context
from pipeline.untrusted.conversation import CleanReport, Exhibit, Gap, Posting, ReviewThread, Voice
from pipeline.untrusted.dropped import Cleaned
from pipeline.untrusted.excerpts import useful_part
from pipeline.untrusted.incoming import clean_markdown
from pipeline.untrusted.outgoing import inert_markdown
from tests.untrusted.test_incoming import HIDING_PLACES

OUTSIDER = Gap("a comment by a stranger", "quote it")
PNG = b"\x89PNG\r\n\x1a\n" + b"0" * 20
SEEN_IN = [
    "{}",
    "# {}",
    "> {}",
    "**{}** and `code`",
    "```\n{}\n```",
    "| a |\n| - |\n| {} |",
    "[{}](https://example.com)",
    "<details><summary>Log</summary>\n\n{}\n\n</details>",
    "- - - - - - - - - - cut here {}",
    "- " * 45 + "{}",
    "> " * 90 + "{}",
    "".join(f"{'  ' * depth}- deeper\n" for depth in range(10)) + "  " * 10 + "- {}",
    *(
        f"The <{name}> stays blank {{}}."
        for name in ("canvas", "video", "svg", "template", "object", "T", "pre")
    ),
    'It has <audio controls src="a"> {}',
    "The <canvas> is blank {}; mine is <canvas></canvas>",
    "Element:<canvas>\nstays blank {}",
    "a <video><source> pair {}",
    "a < b, and c <? d {}",
]
CLOSED_HIDING_PLACES = [each for each in HIDING_PLACES if not each.startswith("<div")]


def remark(number, text, voice=Voice.WRITER, author="maintainer"):
    return Posting(str(number), author, clean_markdown(text), voice)


@st.composite
def documents(draw):
    blocks = draw(st.lists(st.sampled_from(SEEN_IN) | st.sampled_from(CLOSED_HIDING_PLACES), max_size=6))
    # A paragraph between two blocks, so that neither goes on in the other.
    return [(block, block in SEEN_IN) for each in blocks for block in (each, "{}")]


@settings(max_examples=120)
@given(documents(), st.lists(st.tuples(documents(), st.sampled_from([*Voice, OUTSIDER])), max_size=3))
def test_every_visible_word_is_in_the_context_or_listed_and_no_hidden_one_is(body, comments):
    words = []

    def written(document, whose):
        blocks = []
        for block, seen in document:
            words.append((word := f"word{len(words)}x", whose) if seen else None)
            blocks.append(block.replace("{}", word) if seen else block)
        return "\n\n".join(blocks)

    report = CleanReport(Cleaned("Title"), clean_markdown(written(body, None)))
    remarks = [
        remark(n, written(text, f"by u{n}"), voice, f"u{n}") for n, (text, voice) in enumerate(comments)
    ]
    context = build_context(report, remarks)
    listed = " ".join(each.content for each in context.omissions)
    for word, whose in filter(None, words):
        assert word in context.text or word in listed or whose in {each.about for each in context.omissions}
    assert "SECRET" not in context.text + " ".join(omission_lines(context.omissions))
    assert ("[Left out" in context.text) == bool(context.omissions)


@pytest.mark.parametrize("block", SEEN_IN)
def test_no_ordinary_text_takes_the_rest_of_the_issue_with_it(block):
    text = clean_markdown(f"{block.replace('{}', 'inside')}\n\nAfter it.").text
    assert text.endswith("After it.")
    assert "inside" in text or "nested too deeply" in text


def test_an_element_that_is_talked_about_keeps_its_name_and_one_that_is_used_hides_its_content():
    assert clean_markdown("The <canvas> stays blank.").text == "The <canvas> stays blank."
    assert clean_markdown("See <canvas>SECRET</canvas> here.").text == "See  here."


def test_text_nested_too_deeply_is_inert_on_its_way_out_too():
    assert "@someone" not in re.sub(r"(?s)```.*```", "", inert_markdown("- " * 50 + "hi @someone"))


def test_a_writers_instruction_outlasts_any_number_of_strangers():
    crowd = [remark(n, "+1", OUTSIDER, f"fan{n}") for n in range(1, 501)]
    context = build_context(None, [remark(0, "Keep the signature as it is <!-- x -->"), *crowd])
    assert "Keep the signature" in context.text and "+1" not in context.text
    assert "[Left out here: a comment by a stranger (500 of them)]" in context.text
    assert {each.kind for each in context.omissions} == {"HTML comment", OUTSIDER.kind, "more"}
    assert "by fan1, by fan2" in (line := omission_lines(context.omissions)[1]) and "quote it" in line


def test_the_budget_goes_to_writers_first_and_to_the_latest_of_them():
    long = "many words " * 1400
    writers = [remark(n, f"writer{n}x {long}") for n in range(6)]
    context = build_context(None, [*writers, remark(9, f"vouched {long}", Voice.VOUCHED, "bot")])
    assert context.remarks == ("1", "2", "3", "4", "5") and len(context.text) < CONVERSATION_LIMIT
    assert [each.about for each in context.omissions] == ["by maintainer", "by bot"]


def test_a_resolved_thread_is_listed_and_an_answered_one_wants_no_second_answer():
    def thread(number, *remarks, **more):
        return ReviewThread(number * 10, number, "shop.py", (1, 2), "", remarks, **more)

    threads = [
        thread(1, remark(1, "Settled."), resolved=True),
        thread(2, remark(2, "Rename it."), remark(3, "Renamed.", Voice.OWN)),
        thread(3, remark(4, "Still open.")),
    ]
    context = build_context(None, threads=threads)
    assert [each.number for each in context.threads] == [3]
    assert "Settled" not in context.text and "Rename it." in context.text
    assert [each.kind for each in context.omissions] == ["a resolved review thread"]


def test_a_long_log_keeps_each_sort_of_error_with_its_trace():
    noise = [f"INFO step {n} went well" for n in range(20_000)]
    repeated = [f"ERROR retry {n} failed" for n in range(5000)]
    trace = [
        "Traceback (most recent call last):",
        *[f'  File "f{n}.py", line 1' for n in range(30)],
        "KeyError: 'x'",
    ]
    log = "\n".join([*noise, *repeated, *noise, *trace, *noise, "the end"])
    context = build_context(None, exhibits=lambda _: [Exhibit("the file ci.log", log.encode("utf-16"))])
    assert all(line in context.text for line in (noise[0], repeated[0], *trace, "the end"))
    assert len(context.text) < 17_000 and "are left out]" in context.text
    assert [each.about for each in context.omissions] == ["of the file ci.log"]


@given(
    st.lists(st.sampled_from(["ok", "Error: {}", "  at f", "x" * 3000, ""]), max_size=300),
    st.integers(500, 5000),
)
def test_an_excerpt_keeps_near_its_limit(lines, limit):
    text = "\n".join(line.replace("{}", chr(65 + n % 26) * (n // 26 + 1)) for n, line in enumerate(lines))
    part = useful_part(text, limit)
    assert part == text or (len(part) <= limit + 100 and "left out]" in part)


@pytest.mark.parametrize("sees", [True, False])
def test_images_go_to_a_model_that_can_see_and_are_listed_otherwise(sees):
    uploads = [*(Exhibit(f"shot {n}", PNG) for n in range(5)), Exhibit("a.zip", b"PK\x03\x04\0\0\x01" * 9)]
    context = build_context(None, exhibits=lambda _: uploads, sees_images=sees)
    assert (len(context.images), len(context.omissions)) == ((4, 2) if sees else (0, 6))


def test_the_braces_of_jiras_editor_are_markup():
    text = clean_markup(
        "{{{}total(prices){}}} is 6, {*}not 5{*}; {{{}d = \\{1: 2}{}}}, {_}see{_}{code}{*}{code}"
    ).text
    assert text == "`total(prices)` is 6, *not 5*; `d = {1: 2}`, _see_\n\n```\n{*}\n```"
    for typed in ("{{{}/fixbox fix{}}}", "{*}/fixbox fix{*}", "{{{}/fixbox{}}} fix"):
        assert command_in(clean_markup(typed).text).verb == "fix"


@pytest.mark.parametrize("account", ["ours", "theirs"])
def test_only_a_mention_of_our_own_jira_account_is_a_command(account):
    nodes = [{"type": "mention", "attrs": {"id": account}}, {"type": "text", "text": " approve"}]
    document = {"type": "doc", "content": [{"type": "paragraph", "content": nodes}]}
    for markup in (document, f"[~accountid:{account}] approve", f"[~{account}] approve"):
        assert bool(command_in(clean_markup(with_own_name(markup, "ours")).text)) == (account == "ours")
