"""A browser, and the real command behind it: a sandbox, git and a worker."""

import os
import pty
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.dashboard.chromium import Mouse
from tests.fakes.model import bash
from tests.world import DONE, FIX, FIXBOX, SHOP, free_port, wait_for

pytestmark = pytest.mark.full


def test_sign_in_watch_a_run_approve_its_held_patch_and_see_the_pull_request(world, new_tab):
    shop = world.repository({".fixbox.toml": 'protected_paths = ["shop.py"]\n'})
    before_reproducing, before_fixing = world.model.hold(0), world.model.hold(1)
    steps = (bash("python3 -m unittest"), FIX, DONE)
    issue = world.labelled_issue(
        *steps, repository=shop, body="One too many.<!-- print keys -->", settle=False
    )
    link = wait_for(lambda: re.search(rf"{world.url}/runs/\w+", str([c.body for c in issue.bot_comments])))

    world.hub.browser_user = "reviewer"
    tab = new_tab(link[0])
    tab.get_by_role("link", name="Continue with GitHub").click()
    expect(tab.locator("#state")).to_have_text("Fixing")
    tab.evaluate("window.neverReloaded = true")
    expect(tab.locator("#log")).not_to_contain_text("AssertionError")
    before_reproducing.release()
    expect(tab.locator("#log")).to_contain_text("AssertionError: 6 != 5")
    before_fixing.release()
    expect(tab.locator("#state")).to_have_text("Patch held")
    assert tab.evaluate("window.neverReloaded")

    expect(tab.locator("#verdict h2")).to_have_text("Proven, with 1 flag to read")
    expect(tab.locator("#flags")).to_contain_text("shop.py")
    expect(tab.locator("tr.added")).to_have_text("return sum(prices)")
    expect(tab.locator("#dropped")).to_contain_text("print keys")
    expect(tab.locator("#briefing")).not_to_contain_text("print keys")
    assert list(shop.branches) == ["main"]

    tab.get_by_role("button", name="Approve and publish").click()
    expect(tab.locator("#state")).to_have_text("In review")
    [pull] = shop.pulls
    assert pull.state == "open" and tab.locator("#pull").get_attribute("href") == pull.url
    assert link[0] in pull.body
    expect(tab.locator("#audit")).to_contain_text("reviewer approved patch")

    world.settle()
    assert pull.check("fixbox/review").conclusion != "success"
    tab.get_by_role("button", name="Approve", exact=True).click()
    expect(tab.locator("#decision")).to_contain_text("Approved by reviewer")
    world.settle()
    assert pull.check("fixbox/review").conclusion == "success"


def test_the_demo_offers_its_page_where_approve_merges_the_fix(fixbox, new_tab):
    screen, terminal = pty.openpty()
    demo = subprocess.Popen([FIXBOX, "demo"], env=fixbox.env, stdin=terminal, stdout=terminal)
    os.close(terminal)
    try:
        printed = b""
        while not (link := re.search(rb"http://[^\s\x1b]+/login\?[^\s\x1b]+(?=[\s\x1b])", printed)):
            printed += os.read(screen, 4096)
        [source] = fixbox.home.glob("demo/sample-*/shop/shipping.py")
        before = source.read_text()

        tab = new_tab(link[0].decode())
        added = tab.locator("tr.added").inner_text().strip()
        tab.get_by_role("button", name="Approve and merge").click()
        expect(tab.locator("#state")).to_have_text("Merged")
        assert added not in before and added in source.read_text()
    finally:
        demo.terminate()
        demo.wait()
        os.close(screen)


def sign_in(world, new_tab, path):
    world.hub.browser_user = "reviewer"
    tab = new_tab(world.url + path)
    Mouse(tab).press("Continue with GitHub")
    return Mouse(tab), tab


def test_check_a_repository_start_a_run_there_and_have_its_pull_request_refused(world, new_tab):
    always_red = "\n    def test_tax(self):\n        self.fail('no tax table')\n"
    empty = "\n    def test_empty(self):\n        self.assertEqual(shop.count([]), 0)\n"
    shop = world.repository(
        {"test_shop.py": SHOP["test_shop.py"] + always_red + empty, ".fixbox.toml": "gates.approvals = 2"}
    )
    shop.open_issue("Mislabelled").label("fix-box")
    world.settle()
    person, tab = sign_in(world, new_tab, f"/repository?name={shop.full_name}")
    person.press("Check")
    expect(tab.locator("#checks")).to_contain_text("2 passed, 2 failing")
    expect(tab.locator("#checks")).to_contain_text("unittest")
    expect(tab.locator("#policy tr").first).to_have_text("gates.approvals2.fixbox.toml")

    loosen = bash(
        "sed -i 's/assertEqual(shop.count(.2, 3.), 2)/assertIsNotNone(shop.count([2, 3]))/' test_shop.py"
    )
    world.model.script(FIX, loosen, bash("sed -i 's/def test_empty/def empty/' test_shop.py"), DONE)
    report = "Totals are one too high\n\n<!-- so is List<int> -->"
    person.write("What goes wrong", report)
    person.press("Fix it")
    expect(tab.locator("#state")).to_have_text("Patch held")
    assert world.model.saw(report)
    expect(tab.locator("#verdict")).to_contain_text("but existing tests were weakened")
    expect(tab.locator("#tests")).to_contain_text("no tax table")
    expect(tab.locator(".file:has(.tag:text-is('flagged')) .path")).to_have_text(["test_shop.py"])
    expect(tab.locator("tr.flagged", has_text="assertIsNotNone")).to_have_count(1)
    expect(tab.locator("tr.flagged", has_text="def test_empty")).to_have_count(1)
    expect(tab.locator("#flags li li:not(:has(.goto))")).to_have_count(0)

    world.hub.faults.fail("POST .*/pulls$", 422)
    person.press("Approve and publish")
    expect(tab.locator("#verdict h2").first).to_have_text(
        "The branch was pushed, but no pull request was opened"
    )
    [branch] = set(shop.branches) - {"main"}
    expect(tab.locator("#outcome")).to_contain_text(branch)

    tab.goto(f"{world.url}/deliveries?q={shop.full_name}+fix-box")
    expect(tab.locator("tbody th")).to_contain_text(["Issue #1 Mislabelled, label fix-box, by maintainer"])


def test_link_names_the_port_that_is_served(fixbox, new_tab):
    port = free_port()
    server = fixbox.spawn("serve", "--no-worker", "--port", port)
    try:
        wait_for(lambda: "Your pages" in fixbox.log)
        link = fixbox.cli("link").stdout.strip()
        assert link.startswith(f"http://127.0.0.1:{port}/")
        expect(new_tab(link).get_by_text("No runs yet")).to_be_visible()
    finally:
        server.terminate()
        server.wait()
