"""What only a browser can show. The runs here are seeded; test_journeys.py has real ones."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.dashboard.chromium import PHONE, tab_to
from tests.dashboard.site import PATCH, add_run_full_of_markup, new_file

pytestmark = pytest.mark.full

LOWEST_CONTRAST = """() => {
  const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const style = (node) => getComputedStyle(node);
  const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  const luminance = (colours) => {
    for (const colour of colours) { paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => node ? [...behind(node.parentElement), style(node).backgroundColor] : [];
  return [...document.querySelectorAll("body *:not(svg *)")]
    .filter((node) => node.checkVisibility() && hasText(node))
    .map((node) => {
      const [a, b] = [luminance([style(node).color]), luminance(behind(node))];
      return [Math.max(a / b, b / a), node.outerHTML.slice(0, 80)];
    })
    .sort((a, b) => a[0] - b[0])[0];
}"""


def test_a_stale_tab_keeps_its_patch_is_warned_and_is_refused(site, new_tab):
    run = site.add()
    tab = new_tab(site.link(f"/runs/{run.id}"))
    site.replace_patch(run, PATCH.replace(b"sum(prices)\n", b"0\n"))
    expect(tab.get_by_text("has changed since you opened it")).to_be_visible()
    expect(tab.locator("#diff")).not_to_contain_text("return 0")
    tab.get_by_role("button", name="Approve and publish").click()
    expect(tab.get_by_role("heading", name="has changed since you saw it")).to_be_visible()
    assert site.state(run) == "awaiting_publish"


def test_a_readers_decision_and_another_repositorys_run_are_refused(app_site, new_tab):
    run, hidden = app_site.add(on=app_site.shop), app_site.add(on=app_site.vault)
    app_site.github.browser_user = "reviewer"
    tab = new_tab(f"{app_site.url}/runs/{run.id}")
    tab.get_by_role("link", name="Continue with GitHub").click()
    expect(tab.locator("#approve")).to_be_visible()
    app_site.shop.roles["reviewer"] = "read"
    tab.locator("#approve").click()
    expect(tab.get_by_role("heading", name="You cannot decide on this run")).to_be_visible()
    assert app_site.state(run) == "awaiting_publish"
    assert tab.goto(f"{app_site.url}/runs/{hidden.id}").status == 404


def test_markup_shows_as_text_when_loaded_and_when_it_arrives_live(site, new_tab):
    run = add_run_full_of_markup(site)
    tab = new_tab(site.link(f"/runs/{run.id}"))
    site.note(run, ("output", "<b id=late>late</b>\x1b[2J"))
    expect(tab.locator("#log")).to_contain_text("<b id=late>late</b>ESC[2J")
    for place in ("h1", ".path", ".code", "#log", "#briefing", "#dropped"):
        expect(tab.locator(place)).to_contain_text("<script>alert(1)</script>")
        expect(tab.locator(place)).to_contain_text("U+202E")
    assert tab.locator("main script, main img, #late").count() == 0


def test_a_review_needs_only_the_keyboard(site, new_tab):
    first, second = site.add(title="First"), site.add(title="Second")
    tab = new_tab(site.link())

    for key in ("j", "j", "Enter"):
        tab.keyboard.press(key)
    tab.wait_for_url(f"**/{first.id}")
    tab_to(tab, "Request changes")
    tab.keyboard.press("Tab")
    tab.keyboard.type("just keep j/k")
    tab_to(tab, "Send to the fixer")
    expect(tab.locator("#state")).to_have_text("Queued")
    assert site.store.runs.of_change(first.change)[-1].request.instructions == "just keep j/k"

    tab.goto(site.url)
    tab.keyboard.press("/")
    tab.keyboard.type("sec\n")
    tab.wait_for_url("**/?q=sec*")
    for key in ("j", "Enter"):
        tab.keyboard.press(key)
    tab.wait_for_url(f"**/{second.id}")
    tab_to(tab, "Approve and publish")
    expect(tab.locator("#state")).to_have_text("Proving")


def test_words_being_typed_survive_an_update(site, new_tab):
    run = site.add()
    tab = new_tab(site.link(f"/runs/{run.id}"))
    tab.get_by_text("Request changes").click()
    tab.locator("#request").fill("Half a thought")
    with site.store.edit(run.change) as edit:
        edit.save_change(replace(edit.change, title="Renamed"))
    expect(tab.locator("h1")).to_have_text("Renamed")
    site.move(run, "closed", "It expired.")
    expect(tab.get_by_text("has changed since you opened it")).to_be_visible()
    expect(tab.locator("#request")).to_have_value("Half a thought")


def test_long_diffs_and_timelines_load_in_place(site, new_tab):
    run = site.add("closed", patch=new_file("a.txt", ["line"] * 1700))
    site.note(run, *[("command", "ls")] * 210)
    tab = new_tab(site.link(f"/runs/{run.id}"))
    for name in ("Show part 3", "Show part 4", "Show part 5", "Show later entries"):
        tab.get_by_text(name).click()
    expect(tab.locator("tr.added")).to_have_count(1700)
    expect(tab.locator(".entry-command")).to_have_count(210)
    assert tab.url == f"{site.url}/runs/{run.id}"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_fits_a_phone_and_is_legible(site, new_tab, scheme):
    runs = [add_run_full_of_markup(site), site.add("in_review", title="Unbroken" * 25), site.add("failed")]
    tab = new_tab(site.link(), color_scheme=scheme, **PHONE)
    lists = ["/", "/overview", "/spend", "/deliveries", "/repositories", "/repository?name=/src/shop"]
    pages = [f"/runs/{run.id}" for run in runs]
    for path in [*lists, "/missing", "/login?token=x", *pages, f"{pages[1]}?view=split"]:
        tab.goto(site.url + path)
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"], path
        ratio, element = tab.evaluate(LOWEST_CONTRAST)
        assert ratio >= 4.5, element
    red = tab.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red < 128) == (scheme == "dark")
