"""Chromium on the UI of a real server, as a plugin. No test may reach another origin, break the
Content-Security-Policy or throw in the page."""

import base64
import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import ROOT

AXE = ROOT / "web/node_modules/axe-core/axe.min.js"
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 360, "height": 740}
DROP = """files => {
    const data = new DataTransfer();
    for (const [name, bytes] of files)
        data.items.add(new File([Uint8Array.from(atob(bytes), c => c.charCodeAt(0))], name));
    for (const type of ["dragenter", "dragover", "drop"])
        document.body.dispatchEvent(
            new DragEvent(type, { dataTransfer: data, bubbles: true, cancelable: true }));
}"""
# What sticks out of the window, unless it is in something that scrolls sideways by design.
TOO_WIDE = """() => [...document.querySelectorAll("body *")]
    .filter(e => e.getBoundingClientRect().right > innerWidth + 1)
    .filter(e => !e.closest("pre, .table, .unseen, .foldable"))
    .map(e => e.outerHTML.slice(0, 80))"""

expect.set_options(timeout=30_000)


def launch_options():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on the PATH"
    return {"executable_path": chromium, "args": ["--disable-gpu", "--disable-quic"]}


class Ui:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.requests, self.problems = [], []
        page.set_default_timeout(30_000)
        page.context.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("console", self.hear)
        page.goto(server.url)
        self.message = page.get_by_role("textbox", name="Message")

    def hear(self, message):
        if not message.text.startswith("Failed to load resource"):
            self.problems.append(message.text)

    def check_conduct(self):
        assert not self.problems
        assert [url for url in self.requests if not url.startswith(f"{self.server.url}/")] == []

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, *names):
        for name in names:
            self.button(name).click()

    def go(self, view):
        if self.button("Menu").is_visible():
            self.press("Menu")
        self.page.get_by_role("navigation").get_by_role("link", name=view).click()
        expect(self.page.get_by_role("heading", level=1, name=view)).to_be_attached()

    def field(self, label):
        return self.page.get_by_label(re.compile(f"^{re.escape(label)}")).last

    def rows(self, label):
        return self.page.get_by_role("listbox", name=label).get_by_role("option")

    def sees(self, *texts):
        for text in texts:
            expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def lacks(self, text):
        expect(self.page.get_by_text(text)).to_have_count(0)

    def send(self, text):
        self.message.fill(text)
        self.press("Send")

    def ask(self, text):
        """Waits until the turn is over, and returns it."""
        self.send(text)
        turn = self.page.get_by_role("article").last
        expect(turn).to_contain_text(text)
        expect(turn).to_have_attribute("aria-busy", "false")
        expect(self.button("Send")).to_be_visible()
        return turn

    def drop(self, files):
        """`files` has the bytes of each, by its name."""
        self.page.evaluate(DROP, [(n, base64.b64encode(b).decode()) for n, b in files.items()])

    def downloaded(self, name):
        with self.page.expect_download() as download:
            self.press(name)
        return Path(download.value.path())

    def serious_findings(self):
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        found = self.page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })")
        return [
            (finding["id"], node["html"], node["failureSummary"])
            for finding in found["violations"]
            if finding["impact"] in ("serious", "critical")
            for node in finding["nodes"]
        ]

    def check_looks(self, name):
        """In the dark on a desktop, and in the light on a phone. TACET_SCREENSHOTS is a folder to
        keep a picture of each in."""
        for scheme, size in (("light", PHONE), ("dark", DESKTOP)):
            self.page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            self.page.set_viewport_size(size)
            self.page.evaluate("new Promise(requestAnimationFrame)")
            if folder := os.environ.get("TACET_SCREENSHOTS"):
                self.page.screenshot(path=f"{folder}/{name}-{scheme}.png", caret="initial")
            assert self.serious_findings() == [], (name, scheme)
            assert self.page.evaluate(TOO_WIDE) == [], (name, scheme)


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium


@pytest.fixture(scope="session")
def browser(chromium):
    return chromium.launch(**launch_options())


@pytest.fixture
def browse(browser, serve):
    """Opens a server's page. It asks for `serve` so as to close before the server stops."""
    opened = []

    def open_page(server):
        opened.append(Ui(browser.new_page(viewport=DESKTOP, color_scheme="dark"), server))
        return opened[-1]

    yield open_page
    for ui in opened:
        ui.page.context.close()
        ui.check_conduct()


@pytest.fixture
def ui(browse, server):
    return browse(server)


@pytest.fixture
def real(browse, serve, model):
    """The page of a server whose default model is a real one."""
    return browse(serve('default_model = "smol"\ntemperature = 0.0\nmax_tokens = 2000', smol=model))
