"""What the browser keeps, what it fetches, and what it makes of hostile text."""

import http.server
import threading

import pytest
from playwright.sync_api import expect

import toy_model
from browsing import DESKTOP, Ui, launch_options

pytest_plugins = ["serve_fixtures", "browsing"]
pytestmark = pytest.mark.browser

FIRST_LOAD_LIMIT = 250_000
WORDS = {
    "prompt": "Vorpalquince",
    "answer": "Brilligthorn",
    "draft": "Slithymarrow",
    "document": "Jubjubfennel",
    "file name": "Tulgeywort",
    "corpus name": "Manxomereed",
    "search": "Frumiousdill",
}


def found_in(folder, words):
    """Chromium keeps text as UTF-8 and as UTF-16."""
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return {
        kind
        for kind, word in words.items()
        for encoding in ("utf-8", "utf-16-le")
        if any(word.encode(encoding) in data for data in files)
    }


@pytest.fixture
def elsewhere():
    """Another origin, on loopback. `visits` has the path of each request to it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            site.visits.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<!doctype html><form><input name=note><textarea></textarea></form>")

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.visits, site.url = [], f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        yield site
        site.shutdown()


def test_the_profile_holds_nothing_of_a_chat(chromium, serve, elsewhere, tmp_path):
    says = toy_model.write(tmp_path / "says.gguf", ("It is ", WORDS["answer"]))
    server = serve('default_model = "says"', says=says)
    profile = tmp_path / "profile"
    context = chromium.launch_persistent_context(profile, viewport=DESKTOP, **launch_options())
    ui = Ui(context.pages[0], server)
    files = {f"{WORDS['file name']}.txt": f"The {WORDS['document']} is in the shed.".encode()}
    ui.go("Corpora")
    ui.press("New corpus")
    ui.field("Name").fill(WORDS["corpus name"])
    ui.drop(files)
    ui.press("Make the corpus")
    ui.field("Search the corpus").fill(f"{WORDS['search']} shed")
    ui.press("Search")
    ui.sees(WORDS["document"])
    ui.go("Chat")
    ui.drop(files)
    ui.sees("1 attached file")
    ui.ask(f"Is the {WORDS['prompt']} in the shed?").get_by_role("group").get_by_role(
        "button"
    ).click()
    ui.sees(WORDS["answer"], WORDS["document"])
    ui.press("Close")
    ui.message.press_sequentially(WORDS["draft"])
    assert ui.page.title() == "tacet" and ui.page.url == f"{server.url}/#chat"
    assert not ui.page.evaluate("[...document.querySelectorAll('*')].some(e => e.spellcheck)")
    assert context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
    assert not [url for url in ui.requests for word in WORDS.values() if word in url]
    ui.check_conduct()

    # The chat is left open, with its draft: that is when a browser saves a page for later. An
    # ordinary page then shows that the search would find what a browser keeps.
    controls = {"address": "Gimblesage", "storage": "Mimsycress", "form": "Outgrabemint"}
    ui.page.on("dialog", lambda dialog: dialog.accept())
    ui.page.goto(f"{elsewhere.url}/{controls['address']}")
    ui.page.evaluate("word => localStorage.word = word", controls["storage"])
    ui.page.locator("textarea").press_sequentially(controls["form"])
    ui.page.goto(f"{elsewhere.url}/next")
    context.close()
    assert found_in(profile, controls) == set(controls)
    assert found_in(profile, WORDS) == set()


def test_markup_in_answers_documents_and_names_stays_text(browse, serve, elsewhere, tmp_path):
    image = f"<img src={elsewhere.url}/html onerror=window.ran=1>"
    script = "<script>window.ran=1</script>"
    says = (
        f"{image}\n\n{script}\n\n<iframe src={elsewhere.url}/frame></iframe>\n\n",
        f"<style>@import '{elsewhere.url}/style';</style>\n\n",
        f"![a picture]({elsewhere.url}/image) [a link]({elsewhere.url}/link) {elsewhere.url}/bare ",
        "[a script](javascript:window.ran=1) <cite>1</cite> [^1]\n\n[^1]: note",
    )
    model = toy_model.write(tmp_path / "hostile.gguf", says)
    ui = browse(serve('default_model = "hostile"', hostile=model))
    name = "<img src=x onerror=window.ran=1>\u202etxt.exe.txt"
    shown = name.replace("\u202e", "<U+202E>")
    files = {name: f"The tenant {image} {script} ![x]({elsewhere.url}/document)".encode()}

    def is_inert():
        active = "img, script, iframe, style, object, a:not(nav a)"
        expect(ui.page.locator("body").locator(active)).to_have_count(0)
        assert ui.page.evaluate("window.ran") is None and not elsewhere.visits

    ui.drop(files)
    ui.sees(shown)
    turn = ui.ask(f"The tenant {image}")
    ui.sees(script, "Image not loaded: a picture", f"a link ({elsewhere.url}/link)")
    for link in turn.locator(".link").all():
        link.click()
    turn.get_by_role("button", name=shown).click()
    expect(ui.page.get_by_role("dialog")).to_contain_text(f"{image} {script}")
    is_inert()
    ui.press("Close")
    ui.go("Corpora")
    ui.press("New corpus")
    ui.field("Name").fill("<img src=x onerror=window.ran=1>")
    ui.drop(files)
    ui.press("Make the corpus")
    expect(ui.page.get_by_role("heading", level=2).first).to_contain_text("<img src=x")
    ui.page.get_by_text("Files", exact=True).click()
    ui.field("Search the corpus").fill("tenant")
    ui.press("Search")
    ui.sees(script)
    expect(ui.rows("Files")).to_contain_text([shown])
    is_inert()


def test_the_policy_would_stop_a_page_that_tried(browser, server, elsewhere):
    page = browser.new_page()
    attempts = """async url => {
        const image = Object.assign(new Image(), { src: url + "/image" });
        await Promise.allSettled([image.decode(), fetch(url + "/fetch", { mode: "no-cors" })]);
        try { document.body.innerHTML = "<b>markup</b>"; } catch { return "refused"; }
    }"""
    page.goto(server.url)
    assert page.evaluate(attempts, elsewhere.url) == "refused" and not elsewhere.visits
    page.goto(elsewhere.url)
    assert page.evaluate(attempts, elsewhere.url) is None
    assert {"/image", "/fetch"} <= set(elsewhere.visits)
    page.context.close()


def test_the_first_load_is_small(ui):
    ui.page.wait_for_load_state("networkidle")
    sizes = ui.page.evaluate("performance.getEntries().map(entry => entry.transferSize ?? 0)")
    assert 100_000 < sum(sizes) < FIRST_LOAD_LIMIT
