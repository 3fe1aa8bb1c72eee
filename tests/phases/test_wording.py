import pytest

from pipeline.phases.account import FixersAccount, read_account
from pipeline.phases.commit_style import in_style
from pipeline.requests.meaning import accepts_a_reply, understood
from pipeline.runs.request import Request
from pipeline.runs.run import Run
from pipeline.untrusted.commands import FREE_TEXT, TypedCommand

PLAIN = ["Add a basket", "Round the prices", "Start"]
CONVENTIONAL = ["feat(cart): add a basket", "fix: round the prices", "Initial commit"]
AREAS = ["cart: add a basket", "net/http: round the prices", "Initial commit"]


@pytest.mark.parametrize(
    ("history", "subject", "ticket", "expected"),
    [
        (PLAIN, "fix(cart): count the last item.", "", "Count the last item"),
        (PLAIN, "total() counts the last item", "", "total() counts the last item"),
        (["added a basket.", "rounded prices."], "Count the last item", "", "count the last item."),
        (CONVENTIONAL, "Count the last item", "", "fix: count the last item"),
        (CONVENTIONAL, "Add a discount", "", "feat: add a discount"),
        (CONVENTIONAL, "Fix total in cart.py", "", "fix: correct total in cart.py"),
        (CONVENTIONAL, "perf(cart): Cache it", "PAY-8", "perf(cart): cache it (PAY-8)"),
        (AREAS, "Count the last item", "", "shop: count the last item"),
        (AREAS, "cart: Count the last item", "", "cart: count the last item"),
        (PLAIN, "Handle PAY-80 (PAY-8)", "PAY-8", "PAY-8 Handle PAY-80"),
        (PLAIN, "PAY-8: Count it", "PAY-8", "PAY-8 Count it"),
        (["[PAY-1] Add a basket", "[OPS-2] Round it"], "count it", "PAY-8", "[PAY-8] Count it"),
        ([], "Count " + "the last item " * 9, "", "Count " + "the last item " * 4 + "the last…"),
    ],
)
def test_a_subject_takes_the_style_of_the_history(history, subject, ticket, expected):
    assert in_style(subject, history, path="shop/cart.py", ticket=ticket) == expected


def test_a_last_reply_is_taken_apart_however_it_is_dressed():
    reply = "**Subject:** `Count it`\n\nIt was off.\n\n"
    reply += "- **Thread 1:** Done,\nas asked.\nThread 3 (a.py): No.\n\nBye."
    assert read_account(reply) == FixersAccount(
        "Count it", "It was off.\n\nBye.", {1: "Done,\nas asked.", 3: "No."}
    )
    assert read_account("Only this.") == FixersAccount("", "Only this.", {})


@pytest.mark.parametrize(
    ("text", "when_idle", "when_busy"),
    [
        ("why is the total 6?", "ask", "ask"),
        ("warum ist die Summe 6?", FREE_TEXT, "ask"),
        ("could you drop the fee?", FREE_TEXT, FREE_TEXT),
        ("why is it 6? Mend it", FREE_TEXT, FREE_TEXT),
    ],
)
def test_a_question_never_takes_the_place_of_work(text, when_idle, when_busy):
    typed, queued = TypedCommand(FREE_TEXT, text), Run(change="c", request=Request(by="maintainer"))
    assert (understood(typed, []).verb, understood(typed, [queued]).verb) == (when_idle, when_busy)


@pytest.mark.parametrize(
    ("words", "accepts"),
    [("", True), ("Yes, go ahead!", True), ("👍", True), ("No", False), ("ok, but keep the fee", False)],
)
def test_only_a_bare_yes_vouches_for_the_reporters_reply(words, accepts):
    assert accepts_a_reply(TypedCommand("fix", words)) == accepts
