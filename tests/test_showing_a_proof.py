"""Every front end says what a proof holds, from records made by hand."""

import io
import re

import pytest
from rich.console import Console

from cli.showing import print_run
from pipeline.config.policy import Policy
from pipeline.config.settings import Settings
from pipeline.gates.public import as_json
from pipeline.gates.receipts import SigningKey, statement
from pipeline.github.client.connection import GitHub
from pipeline.github.proof_check import post_proof
from pipeline.github.rendering import markdown
from pipeline.jira.markup.text import clean_markup, command_in
from pipeline.jira.status import status_text
from pipeline.runs.evidence import Flag, Hunk, Strength
from tests.dashboard.site import PROVEN, Site, new_file
from tests.fakes.github import FakeGitHub
from tests.github.test_output import HOSTILE, assert_inert
from tests.records import CART_PATCH, WEAK, a_run, proof_full_of

TICKET = {"ticket": {"id": "1", "key": "SHOP-1", "url": "https://jira.test/browse/SHOP-1"}}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.reviewer = site.operator()
        yield site


def shown(site, proof):
    added = site.add("in_review", patch=CART_PATCH, proof=proof, on="acme/shop", change=TICKET)
    run, change = site.store.runs.find(added.id)
    terminal = io.StringIO()
    print_run(Console(file=terminal, soft_wrap=True), site.store, run, change)
    on_the_pull = {"change": change, "waiting": 0, "on_pull": True, "has_patch": False, "patch": None}
    return {
        "check": markdown("proof_check.md", run, None),
        "comment": markdown("status.md", a_run("failed", proof=proof), None, **on_the_pull),
        "jira": status_text(site.services, change, [run]),
        "terminal": terminal.getvalue(),
        "page": site.reviewer.open(run).text,
    }


def test_a_weak_proof_says_so_everywhere_with_all_that_it_holds(site):
    for where, text in shown(site, WEAK).items():
        assert not re.search("proven(?!, but weakly)", text, re.I), where
        for words in (
            "roven, but weakly",
            "fails without the patch only because it reads the source's text.",
            "AssertionError: assert 2 == 3",
            "2 that no test needs, 1 not tried, 1 needed, 1 with no code",
        ):
            assert words in text, where
        assert text.index("assert total([5]) == 0") < text.index("assert total([5]) == 5"), where
        assert text.index("shop/cart.py:7-8") < text.index("shop/cart.py:11"), where
    assert "Proven, but weakly" in site.reviewer.open("/").text


def test_a_strong_proof_is_not_called_weak_and_an_old_one_is_called_nothing(site):
    strong = shown(site, PROVEN.model_copy(update={"strength": Strength.STRONG}))
    assert [where for where, text in strong.items() if "weak" in text] == []
    assert [where for where, text in strong.items() if "strong" not in text] == ["jira"]
    for where, text in shown(site, PROVEN).items():
        assert "roven" in text and not re.search("weak|strong|hunk", text, re.I), where


def test_what_a_patch_wrote_stays_text(site):
    texts = shown(site, proof_full_of(f"{HOSTILE}\nVerdict  forged\x1b[2J {{noformat}} [~admin]"))
    assert_inert(texts["check"].replace("<v@example.test>", ""))
    assert not re.search(r"(?<!\\)\[~admin", texts["jira"]), texts["jira"]
    assert command_in(clean_markup(texts["jira"]).text) is None
    assert "\x1b" not in texts["terminal"] and "\nVerdict  forged" not in texts["terminal"]


def test_the_json_and_the_receipt_hold_the_same(site, fixbox):
    flag = Flag(name="tests_weakened", detail="It is emptied.", path="test_cart.py", line=8)
    run, change = site.store.runs.find(site.add("in_review", proof=WEAK, flags=(flag,)).id)
    public, signed = as_json(run, change), statement(run, change, Policy(), "tree", CART_PATCH)
    for facts in (public, signed["predicate"]):
        assert (facts["strength"], facts["doubts"]) == ("weak", list(WEAK.doubts))
        needed = {"path": "shop/cart.py", "line": 4, "lines": 1, "status": "needed"}
        assert facts["hunks"][1] == needed | {"tests": ["test_cart.py::test_total"]}
        assert facts["flag_details"] == [
            {"name": "tests_weakened", "detail": "It is emptied.", "path": "test_cart.py", "line": 8}
        ]
    queued = as_json(a_run(), change)
    assert [queued[key] for key in ("strength", "doubts", "hunks", "flag_details")] == [None, [], [], []]

    key = SigningKey(fixbox.home)
    fixbox.store.facts.put("receipt_key", key.id, key.public)
    (fixbox.folder / "receipt.json").write_bytes(key.sign(signed))
    said = fixbox.cli("receipt", "verify", "receipt.json").stdout
    assert f"is proven, but weakly.\nDoubt: {WEAK.doubts[0]}" in said


def test_the_page_remarks_on_each_hunk_above_its_lines_in_whichever_part(site):
    text = site.reviewer.open(site.add(patch=CART_PATCH, proof=WEAK)).text
    for remark in (
        r"With this removal undone, [^.]*\. import os",
        r"Needed \(line 4\)\. With this hunk undone, test_cart.py::test_total fails\. return sum",
        r"No test needs this \(lines 7.8\)\. [^.]*\. return round",
        r"Not tried \(line 11\)\. [^.]*\. return len",
    ):
        assert re.search(remark, text), remark

    patch = new_file("a.py", ["x"]) + new_file("z.py", [f"line{number}" for number in range(1, 2001)])
    hunks = tuple(Hunk(path="z.py", line=line, lines=1, status="not_needed") for line in (990, 1, 500, 1990))
    page = site.reviewer.open(site.add(patch=patch, flags=(), proof=WEAK.model_copy(update={"hunks": hunks})))
    assert "z.py 4 hunks that no test needs" in page.text and "read it with care. line990" in page.text
    assert "line1990" not in page.text and "read it with care. line1990" in page.follow("z.py:1990").text


def test_the_check_annotates_what_no_test_needs_first_and_nothing_twice(tmp_path):
    many = tuple(Hunk(path="a.py", line=line, lines=1, status="needed") for line in range(1, 61))
    with FakeGitHub() as hub:
        shop = hub.repository("acme/shop", {"cart.py": ""})
        github = GitHub(Settings(home=tmp_path, github=hub.settings()), None)
        checks = github.repository(shop.full_name, shop.installation.id, shop.id).checks

        def post(run):
            post_proof(checks, run, shop.head, "success", None)
            return shop.check("fixbox/proof", shop.head)

        run = a_run(proof=WEAK.model_copy(update={"hunks": many + WEAK.hunks}))
        check = post(run)
        assert post(run) is check and len(check.annotations) == 50
        assert check.title == "Proven, but weakly" and "15 more annotations did not fit" in check.summary
        keys = ("path", "start_line", "end_line", "annotation_level", "title")
        assert [tuple(each[key] for key in keys) for each in check.annotations[:4]] == [
            ("shop/cart.py", 1, 1, "warning", "No test needs this"),
            ("shop/cart.py", 7, 8, "warning", "No test needs this"),
            ("test_cart.py", 8, 8, "notice", "Changed expectation"),
            ("shop/cart.py", 11, 11, "notice", "Not tried"),
        ]
        assert len(post(a_run(proof=WEAK)).annotations) == 5
        assert post(a_run(proof=PROVEN)).annotations == []
