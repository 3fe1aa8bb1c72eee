"""A browser, and the real command behind it: a sandbox, git and a worker."""

import os
import pty
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.fakes.model import bash
from tests.world import DONE, FIX, FIXBOX, wait_for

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
