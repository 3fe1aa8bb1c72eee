"""The system's Chromium, headless, kept off the network."""

import re
import shutil
from contextlib import ExitStack

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PHONE = {"viewport": {"width": 375, "height": 760}, "has_touch": True}


def tab_to(tab, name, key="Enter"):
    """Reaches the control with this name by Tab alone, sees that its focus shows, and presses a key."""
    for _ in range(120):
        tab.keyboard.press("Tab")
        label, outline = tab.evaluate(
            "() => { const e = document.activeElement; return ["
            "e.ariaLabel ?? e.labels?.[0]?.textContent ?? e.textContent, getComputedStyle(e).outlineStyle] }"
        )
        if label.strip().startswith(name):
            assert outline != "none", name
            tab.locator("*:focus").press(key)  # unlike the keyboard's own, it waits for a page that it opens
            return tab.wait_for_load_state()
    raise AssertionError(f"Tab never reaches {name}")


class Mouse:
    def __init__(self, tab):
        self.tab = tab

    def press(self, name):
        controls = self.tab.locator("a:visible, button:visible, summary:visible")
        controls.filter(has_text=re.compile(rf"^\s*{re.escape(name)}")).first.click()
        self.tab.wait_for_load_state()

    def write(self, name, text):
        self.tab.get_by_label(name).first.fill(text)


class Keyboard(Mouse):
    def press(self, name):
        tab_to(self.tab, name)

    def write(self, name, text):
        tab_to(self.tab, name, "Control+a")
        self.tab.keyboard.insert_text(text)


class Chromium(ExitStack):
    def __init__(self):
        from playwright.sync_api import expect, sync_playwright

        super().__init__()
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "These tests need `chromium` on PATH."
        expect.set_options(timeout=60_000)
        self._browser = self.enter_context(sync_playwright()).chromium.launch(
            executable_path=program, args=QUIET
        )
        self.callback(self._browser.close)
        self._complaints = []

    def tab(self, address, **options):
        """In a profile of its own."""
        context = self._browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: self._complaints.append(str(error.error)))
        context.on("console", self._hear)
        context.on("dialog", lambda dialog: (self._complaints.append("A script ran."), dialog.dismiss()))
        page = context.new_page()
        page.goto(address)
        return page

    def _hear(self, message):
        if "Content Security Policy" in message.text:
            self._complaints.append(message.text)

    def close_tabs(self):
        """Returns every script error, policy violation and dialog since the last call."""
        for context in self._browser.contexts:
            context.close()
        complaints, self._complaints = self._complaints, []
        return complaints
