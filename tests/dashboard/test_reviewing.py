"""A reviewer's jobs in a browser, on seeded runs whose patches are real."""

import hashlib
import shutil

import pytest
from playwright.sync_api import expect

from pipeline.runs.evidence import Flag, Usage
from pipeline.runs.request import Comparison, Request
from pipeline.runs.run import Work
from tests.dashboard import seeds
from tests.dashboard.chromium import PHONE, Keyboard, Mouse, tab_to
from tests.dashboard.site import HEAD, Site
from tests.repos import Repo

pytestmark = pytest.mark.full

TYPED = "    keep <T> and <!-- this -->\n[a](b) &amp; *stars*  "


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with Site(folder) as site:
        site.shop = str(Repo(folder / "shop", seeds.FILES).path)
        yield site


@pytest.fixture
def open_run(site, new_tab):
    return lambda run, **options: new_tab(site.link(f"/runs/{run.id}"), **options)


def lines(locator):
    return [" ".join(text.split()) for text in locator.all_inner_texts()]


def test_a_loosened_assertion_is_marked_and_every_flag_and_test_leads_to_its_place(site, open_run, hand):
    eight = list(seeds.HANDLERS)[:8]
    protected = tuple(
        Flag(name="protected_path", detail=f"{at} is protected.", path=at, line=16) for at in eight
    )
    edits = seeds.FIXED | {"tests/test_cart.py": seeds.LOOSENED} | {at: seeds.RENAMED[at] for at in eight}
    proof = seeds.PROOF.model_copy(update={"flags": (seeds.WEAKENED,)})
    tab = open_run(seeds.add_patch(site, site.shop, edits, flags=protected, proof=proof))
    person = hand(tab)

    expect(tab.locator("#verdict h2")).to_have_text("Proven, with 2 flags to read")
    expect(tab.locator("#verdict")).not_to_contain_text("nothing broke")
    assert lines(tab.locator("#flags a")) == [*eight, "tests/test_cart.py:8"]
    assert lines(tab.locator(".file:has(.tag:text-is('flagged')) .path")) == ["tests/test_cart.py", *eight]
    marked = tab.locator("[data-path='tests/test_cart.py'] tr.flagged")
    assert [line.partition(") ")[2] for line in lines(marked)] == ['== Decimal("72.00")', "> 0"]
    expect(tab.locator("#tests")).to_contain_text("ConnectionError: rates.internal is unreachable")

    person.press("tests/test_cart.py:8")
    expect(marked.last).to_be_in_viewport()
    person.press(seeds.PROVING)
    expect(tab.locator("tr.added", has_text="def test_shipping_is_free")).to_be_in_viewport()
    person.press(seeds.RED)
    expect(tab.locator("#line")).to_have_text("def test_rates_are_fetched():")


def test_in_thirty_files_the_hunk_that_no_test_holds_is_one_click_away(site, open_run, hand):
    run = seeds.add_thirty_files(site, site.shop, loose="api/handlers/h27.py")
    tab = open_run(run, **(PHONE if hand is Mouse else {}))
    expect(tab.locator("#hunks a").first).to_be_in_viewport()
    hand(tab).press("api/handlers/h27.py:16")
    expect(tab.locator("tr.added", has_text="h27 got")).to_be_in_viewport()
    assert lines(tab.locator(".path"))[:3] == ["api/handlers/h27.py", "shop/cart.py", "tests/test_cart.py"]


def test_a_long_diff_puts_the_fix_first_and_keeps_the_decision_and_the_words(site, open_run, hand):
    run = seeds.add_thirty_files(site, site.shop, status="not_needed")
    tab = open_run(run)
    person, late = hand(tab), tab.locator("[data-path='api/handlers/h21.py']")
    assert lines(tab.locator(".path"))[:2] == ["shop/cart.py", "tests/test_cart.py"]
    expect(tab.locator("[data-repeats]")).to_contain_text("The same edit in 28 files")
    person.press("Request changes")
    person.write("What should change?", "Half a thought")

    person.write("Filter files", "H21 handlers")
    expect(tab.locator(".file:visible")).to_have_count(1)
    person.press("h21.py")
    assert late.locator("tr.added mark").inner_text() == "warning"
    expect(late).not_to_contain_text("STEP_0")
    person.press("Show more lines")
    expect(late.locator("[data-line='1']")).to_have_text("STEP_0 = 0")
    late.get_by_label("Seen").check() if hand is Mouse else tab.keyboard.press("v")
    expect(late.locator("table")).to_be_hidden()
    expect(tab.locator("#approve")).to_be_in_viewport()

    tab.reload()
    person.press("Side by side")
    pair = tab.locator(".split tr:has(.removed)").first.locator(".text")
    expect(pair).to_contain_text(["amount > FREE", "amount >= FREE"])
    expect(tab.locator("#request")).to_have_value("Half a thought")
    expect(tab.locator("#seen-count")).to_have_text("1 seen")

    tab.locator("[data-path='api/handlers/h10.py']").evaluate("file => file.scrollIntoView()")
    tab.keyboard.press("j")
    expect(tab.locator("summary:focus .path")).to_have_text("api/handlers/h11.py")
    expect(tab.locator("#file-list [aria-current]")).to_contain_text("h11.py")
    expect(tab.locator("#file-list")).to_be_in_viewport()


def comment(tab, hand, line, text):
    """On the fix's line 22, as it is (22) or as it was (-22)."""
    if hand is Keyboard:
        tab.locator("[data-path='shop/cart.py'] > summary").focus()
        for key in ("n", *["ArrowDown"] * (line > 0), "c"):
            tab.keyboard.press(key)
        tab.keyboard.insert_text(text)
        tab.keyboard.press("Control+Enter")
    else:
        tab.locator(f"tr:has([data-line='{line}']) [data-n='22']").click()
        tab.keyboard.insert_text(text)
        tab.get_by_role("button", name="Add comment").click()
    expect(tab.locator("tr.editor")).to_have_count(0)


def test_comments_on_lines_reach_the_fixer_as_one_request_and_exactly_as_typed(site, open_run, hand):
    run = seeds.add_patch(site, site.shop, seeds.FIXED)
    tab = open_run(run)
    person = hand(tab)
    comment(tab, hand, -22, "A slip")
    person.press("Edit or delete")
    person.press("Delete")
    expect(tab.locator(".comment")).to_have_count(0)
    comment(tab, hand, -22, "Was this on purpose?")
    comment(tab, hand, 22, TYPED)
    tab.reload()
    expect(tab.locator("#pending li")).to_have_count(2)
    person.write("What should change?", "  Nearly.")
    person.press("Send to the fixer")

    expect(tab.locator("#state")).to_have_text("Queued")
    code = '    return Decimal(0) if amount {} FREE_SHIPPING_FROM else Decimal("4.90")'
    assert site.latest(run).request.instructions == (
        f"  Nearly.\n\nOn shop/cart.py, removed line 22:\n> {code.format('>')}\n\nWas this on purpose?"
        f"\n\nOn shop/cart.py, line 22:\n> {code.format('>=')}\n\n{TYPED}"
    )
    expect(tab.locator("#conversation > ol > li").last).to_contain_text("keep <T> and <!-- this -->")
    assert "never sent" not in site.operator().open(run).text


def test_every_decision_and_a_comment_work_without_javascript(site, open_run):
    run = seeds.add_thirty_files(site, site.shop)
    tab = open_run(run, java_script_enabled=False)
    person, late = Mouse(tab), tab.locator("[data-path='api/handlers/h21.py']")
    person.press("h21.py")
    late.locator("noscript summary").click()
    late.locator("[name=line]").fill("2")  # outside the hunk
    late.locator("textarea").fill("Unused?")
    late.locator("button").click()
    expect(late.locator(".comment")).to_be_in_viewport()
    person.press("Send to the fixer")
    expect(tab.locator("#state")).to_have_text("Queued")
    assert site.latest(run).request.instructions == "On api/handlers/h21.py, line 2:\n> STEP_1 = 1\n\nUnused?"
    for name, state in [("Cancel run", "Cancelled"), ("Retry as a new run", "Queued")]:
        person.press(name)
        expect(tab.locator("#state")).to_have_text(state)
    for names, state in [(["Approve and publish"], "Proving"), (["Reject", "Reject this"], "Closed")]:
        tab.goto(f"{site.url}/runs/{site.add().id}")
        for name in names:
            person.press(name)
        expect(tab.locator("#state")).to_have_text(state)


def test_a_question_is_answered_and_a_failure_retried_with_a_hint(site, open_run, hand):
    asking = site.add("no_change", title="Rounding", ending={"question": "Per **line** or once?"})
    tab = open_run(asking)
    person = hand(tab)
    expect(tab.locator("#question strong")).to_have_text("line")
    assert site.operator().open("/").runs.count(asking.id) == 2  # it waits for them too
    person.write("A new run goes on", TYPED)
    person.press("Send the answer")
    expect(tab.locator("#conversation")).to_contain_text("The fixer asked: Per")
    assert site.latest(asking).request.instructions == TYPED
    assert site.operator().open("/").runs.count(asking.id) == 1

    asked = Request(by="maintainer", instructions="Keep the API.")
    failed = site.add("failed", reason="Setup exited.", ending={"cause": "setup"}, request=asked)
    tab.goto(f"{site.url}/runs/{failed.id}")
    expect(tab.locator("#verdict h2")).to_have_text("The repository could not be set up")
    expect(tab.locator("#next")).to_be_in_viewport()
    person.write("Anything that the fixer", TYPED)
    person.press("Retry as a new run")
    expect(tab.locator("#state")).to_have_text("Queued")
    assert site.latest(failed).request.instructions == f"Keep the API.\n\n{TYPED}"


def test_a_merge_stands_beside_the_whole_branch_and_any_two_patches_compare(site, open_run, hand):
    first, second = seeds.add_follow_up(site, site.shop)
    tab = open_run(second)
    person = hand(tab)
    expect(tab.locator("#flags")).to_contain_text("Weakens existing tests")
    assert lines(tab.locator(".path")) == ["tests/test_cart.py", "shop/cart.py"]
    expect(tab.locator("tr.flagged")).to_have_count(2)
    expect(tab.locator("#conversation > ol > li")).to_contain_text(["by maintainer", "Drop the debug line"])

    person.press("What changed since run 1")
    expect(tab.locator("tr.removed, tr.added")).to_have_text(['logger.debug("total %s", amount)'])
    expect(tab.locator("#approve")).to_have_count(0)
    person.press("Read the whole change to approve it")
    person.press("Approve and merge")
    expect(tab.locator("#audit")).to_contain_text(f"approved {second.head} for merging")

    tab.goto(f"{site.url}/runs/{first.id}")
    if hand is Mouse:
        tab.get_by_label("Which diff").select_option(label="Against run 2")
    else:
        tab_to(tab, "Which diff", "ArrowDown")
    person.press("Show")
    expect(tab.locator("tr.removed, tr.added")).to_have_class(["added"])


def test_a_plan_a_digest_a_cost_and_a_verification_say_what_they_are(site, open_run):
    unpriced = {"work": Work(fixer="model", model="openai:own"), "usage": Usage(input_tokens=900)}
    tab = open_run(site.add("awaiting_plan", plan="## Steps\n\n1. Sum **every** price.", **unpriced))
    expect(tab.locator("#plan h3")).to_have_text("Steps")
    expect(tab.locator("#plan li strong")).to_have_text("every")
    expect(tab.locator("#facts")).to_contain_text("Price unknown")

    asked = Request(kind="verify", by="colleague", verifies=Comparison(head=HEAD, target="main"))
    run = seeds.add_patch(site, site.shop, seeds.FIXED, "verified", request=asked, work=Work())
    tab.goto(f"{site.url}/runs/{run.id}")
    expect(tab.locator("#diff h2")).to_contain_text("The commits")
    expect(tab.locator("#decision")).to_contain_text("Nothing was changed or pushed")
    with tab.expect_download() as download:
        Mouse(tab).press("Download")
    assert (
        tab.locator("#sha256").inner_text() == hashlib.sha256(download.value.path().read_bytes()).hexdigest()
    )
    assert run.digest not in tab.locator("#facts").inner_text()


def test_a_server_with_no_mirror_fetches_context_and_says_when_it_cannot(tmp_path):
    shop = Repo(tmp_path / "shop", seeds.FILES).path
    with Site(tmp_path) as site:
        page = site.operator().open(seeds.add_patch(site, str(shop), seeds.FIXED))
        shutil.rmtree(tmp_path / "mirrors")
        assert "import Decimal" in page.follow("Show more lines").text
        for folder in (tmp_path / "mirrors", shop):
            shutil.rmtree(folder)
        without = page.follow("Show more lines")
        assert "No more context can be shown" in without.text and "approve" in without.decisions


def test_an_answer_is_drawn_and_leads_to_the_places_that_it_names(site, open_run, hand):
    tab = open_run(seeds.add_answer(site, site.shop))
    expect(tab.locator("#asked")).to_contain_text("When is shipping free?")
    expect(tab.locator("#answer-text strong")).to_have_text("above")
    expect(tab.locator("#diff, #decision button")).to_have_count(0)
    expect(tab.locator("#dropped")).to_contain_text("Quote it")
    hand(tab).press("shop/cart.py:22")
    expect(tab.locator("#line")).to_contain_text("amount > FREE_SHIPPING_FROM")
