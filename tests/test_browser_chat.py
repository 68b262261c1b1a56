"""The chat, in a browser."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

import corpora
import toy_model
from documents import at, pdf
from harness import ROOT, wait_for
from serving import Server, kill
from toy_model import ANSWER

pytest_plugins = ["serve_fixtures", "browsing"]
pytestmark = pytest.mark.browser

VERIFIED = "Wiped, and verified"


def starts(ui):
    return [url for url in ui.requests if url.endswith("/api/chat/start")]


def test_a_one_shot_run_ends_with_its_verdict_report_and_receipt(real):
    real.check_looks("chat-empty")
    real.field("One-shot").check()
    expect(real.ask("What is the capital of France?")).to_contain_text("Paris")
    real.sees(VERIFIED, "No content was stored.")
    (ended,) = real.server.records("session_ended")
    assert ended["report"]["verdict"] == "verified"
    real.check_looks("one-shot")

    real.press("Open the report")
    real.sees(
        "Stored", "Kept", "Deleted", "Done", "Remaining risk", ended["report"]["residual_risk"]
    )
    scans = real.page.get_by_role("dialog").get_by_role("row")
    expect(scans.filter(has_text="Control")).to_contain_text(["Content found"] * 2)
    expect(scans.filter(has_text="after the wipe")).to_contain_text(["Clean"] * 2)
    receipt = real.downloaded("Download the receipt")
    assert real.server.tacet.json("log", "verify", receipt)["valid"]
    real.check_looks("report")
    real.page.emulate_media(media="print")
    expect(real.page.get_by_text("Paris")).to_be_hidden()
    real.sees("Remaining risk")
    real.page.emulate_media(media="screen")
    real.press("Close", "Clear")
    real.lacks("Paris")


def test_a_chat_remembers_is_stopped_and_is_wiped(real):
    real.press("Life cycle")
    real.ask("My name is Quillon. Say hello.")
    real.ask("What is my name?")
    assert real.server.records("snapshot")[-1]["composition"]["message_count"] == 3
    expect(real.page.locator(".banner")).to_contain_text(re.compile("smol.*none.*chatml.*all that"))
    meter = real.page.get_by_role("meter")
    expect(meter).to_have_attribute("aria-valuetext", re.compile(r"^[1-9]\d+ of 8,192 tokens"))

    real.send("Write a very long story about a lighthouse, in twenty chapters.")
    expect(real.page.get_by_role("article").nth(2).locator(".markdown")).to_be_visible()
    real.press("Stop")
    real.sees("The model will not see this turn again.", "Turn 3 stopped", "has the prompt")
    assert [r["status"] for r in real.server.records("observation")] == ["ok", "ok", "cancelled"]
    real.check_looks("chat")

    real.message.fill("A draft that was never sent")
    real.press("End and wipe")
    real.sees(VERIFIED, "Engine read back", "Verdict: verified")
    assert "Quillon" not in real.page.content()
    real.message.press("Control+z")
    expect(real.message).to_have_value("")
    real.press("Close the life cycle")
    real.check_looks("chat-ended")


def test_a_dropped_pdf_is_cited_and_wiped_with_the_chat(real):
    pages = (at(72, 700, "The meeting opened at nine."), at(72, 700, corpora.LEASE))
    real.drop({"lease.pdf": pdf(*pages)})
    real.sees("1 attached file")
    turn = real.ask("How much notice must the tenant give?")
    expect(turn.locator(".markdown")).to_contain_text("two months")
    real.check_looks("chat-cited")
    turn.get_by_role("button", name="lease.pdf, page 2").click()
    expect(real.page.get_by_role("dialog")).to_contain_text(corpora.LEASE)
    real.check_looks("passage")
    real.press("Close", "End and wipe")
    real.sees(VERIFIED, "The attached files were wiped too.")
    (corpus,) = real.server.get("/api/corpora").json()["corpora"]
    assert corpus["lifecycle"]["state"] == "cleanup_succeeded"


def test_files_that_come_in_the_middle_of_a_chat_keep_its_turns(browse, serve, tmp_path):
    cites = toy_model.write(tmp_path / "cites.gguf", ("See [1]", " and [9]", " and `[1]`"))
    ui = browse(serve('default_model = "cites"', cites=cites))
    ui.ask("A first question, with no documents")
    ui.drop({"broken.pdf": b"%PDF-"})
    expect(ui.page.get_by_role("alert")).to_contain_text("read")
    ui.press("Add documents")
    with ui.page.expect_file_chooser() as chooser:
        ui.page.get_by_role("menuitem", name="Attach files").click()
    chooser.value.set_files({"name": "a.txt", "mimeType": "", "buffer": corpora.LEASE.encode()})
    ui.sees("1 attached file")
    ui.drop({"b.txt": b"Prune the apple trees in February."})
    ui.sees("2 attached files")
    expect(ui.ask("What must the tenant give?").locator(".cite")).to_have_count(1)
    ui.press("Passage 1")
    ui.sees(corpora.LEASE)
    assert ui.server.records("snapshot")[-1]["composition"]["message_count"] == 3
    ui.press("Close", "Remove a.txt")
    ui.sees("1 attached file")
    ui.press("End and wipe")
    ui.sees(VERIFIED, "The chat had 2 sessions")
    rows = ui.server.get("/api/corpora").json()["corpora"]
    assert {row["lifecycle"]["state"] for row in rows} == {"cleanup_succeeded"}


def test_markdown_is_drawn_as_it_streams(browse, serve, tmp_path):
    says = (
        "<think>", "Hmm &amp; so.", "</think>",
        "# Plan\n\n1. **One** &copy;\n\n2. Two\n\n", "| a | b |\n|---|---|\n| 1 | 2 |\n\n",
        "```python\ndef f():\n\n", "return 1\n```\n", ">" * 40, " deep\n\nTo do:\n\n- [x] done\n\n",
        "*a " * 2001,
    )  # fmt: skip
    ui = browse(serve('default_model = "md"', md=toy_model.write(tmp_path / "md.gguf", says)))
    turn = ui.ask("Go")
    expect(turn.locator("ol > li")).to_have_text(["One ©", "Two"])
    expect(turn.get_by_role("cell")).to_have_text(["1", "2"])
    assert turn.locator("pre").text_content() == "def f():\n\nreturn 1"
    expect(turn.locator(".hljs-keyword")).to_have_text(["def", "return"])
    expect(turn.locator(".markdown .as-typed")).to_contain_text([">>> deep", "*a *a"])
    turn.get_by_text("Reasoning").click()
    ui.sees("Hmm &amp; so.", "deep", "☑ done")
    ui.check_looks("markdown")


def test_markdown_in_blocks_draws_as_it_would_whole(tmp_path):
    web, built = ROOT / "scripts/web", tmp_path / "test.cjs"
    options = ("--bundle", "--platform=node", "--log-level=error", f"--outfile={built}")
    subprocess.run([web, "esbuild", "blocks.test.ts", *options], check=True)
    subprocess.run([web, "node", built], check=True)


def test_manual_settings_reach_the_engine_or_block_the_start(ui):
    ui.message.fill("hello")
    ui.press("Chat options")
    ui.field("Manual").check()
    ui.page.get_by_role("combobox", name="Template").select_option("generic")
    for typed in ("0", "1.5", "many", "99999999"):
        ui.field("Turn limit").fill(typed)
        expect(ui.button("Send")).to_be_disabled()
    ui.check_looks("options")
    ui.press("Done")
    ui.sees("The turn limit must be a whole number")
    ui.message.press("Enter")
    assert not starts(ui)
    ui.press("Open the options")
    ui.field("Turn limit").fill("1")
    ui.field("System prompt").fill("Be brief")
    ui.press("Done")
    for prompt in ("one", "two", "three"):
        ui.ask(prompt)
    ui.sees("latest 1 turn", "generic", "no longer sees the oldest 1 turn")
    assert ui.server.records("snapshot")[0]["composition"]["system_tokens"] >= len("Be brief")


def test_a_bad_model_corpus_or_config_blocks_the_start(browse, serve, papers):
    server = serve(lost="/nowhere/lost.gguf")
    id = corpora.add(server.tacet, "Papers", papers).id
    ui = browse(server)
    ui.message.fill("hello")

    def is_blocked(reason):
        expect(ui.page.get_by_role("alert")).to_contain_text(reason)
        expect(ui.button("Send")).to_be_disabled()
        ui.message.press("Enter")

    ui.field("Model").select_option("lost")
    is_blocked("/nowhere/lost.gguf")
    ui.check_looks("chat-blocked")
    config = (server.tacet.home / "config.toml").read_text()
    server.tacet.configure("colour = 1")
    ui.press("Check again")
    is_blocked("unknown key 'colour'")
    server.tacet.configure(config)
    ui.field("Model").select_option("toy")
    ui.press("Check again", "Add documents")
    ui.page.get_by_role("menuitem", name="Ask Papers").click()
    expect(ui.button("Send")).to_be_enabled()
    server.tacet.ok("corpus", "cleanup", id)
    is_blocked("has been cleaned up")
    assert not starts(ui)
    ui.press("Detach it")
    expect(ui.ask("hello")).to_contain_text(ANSWER)


def test_a_failed_start_keeps_the_draft_and_a_lost_server_is_not_taken_for_a_wipe(browse, serve):
    ui = browse(serve("max_engines = 1\nqueue_seconds = 0"))
    other = ui.server.chat()
    ui.send("Words that took long to write")
    ui.sees("engines are in use")
    expect(ui.message).to_have_value("Words that took long to write")
    other.end()
    ui.ask("Words that took long to write")
    ui.server.stop()
    ui.press("End and wipe")
    ui.sees("The wipe was not confirmed.")
    ui.lacks("took long")
    ui.lacks(VERIFIED)
    for view in ("Sessions", "Corpora", "Agent", "Inspector", "Ledger", "Machine"):
        ui.go(view)
        ui.sees("The server does not answer.")
    ui.check_looks("no-server")


def test_the_page_forgets_a_chat_that_the_server_ends(ui):
    ui.ask("A question before the engine dies")
    kill(*ui.server.engines())
    ui.sees("The server ended this chat", "Only partly verified")
    ui.lacks("A question before")
    ui.check_looks("chat-partial")


def test_leaving_the_page_warns_and_then_wipes(ui):
    ui.drop({"a.txt": corpora.LEASE.encode()})
    ui.sees("1 attached file")
    ui.ask("What must the tenant give?")
    ui.go("Models")
    warnings = []
    ui.page.once("dialog", lambda dialog: (warnings.append(dialog.type), dialog.dismiss()))
    ui.page.evaluate("location.reload()")
    ui.go("Chat")
    ui.sees("What must the tenant give?")
    assert warnings == ["beforeunload"] and not ui.server.records("session_ended")
    ui.page.once("dialog", lambda dialog: dialog.accept())
    ui.page.goto("about:blank")
    wait_for(lambda: ui.server.records("session_ended") and ui.server.records("deletion"))


def test_a_first_run_says_how_to_get_a_model(browse, tacet):
    server = Server(tacet.home, {})
    try:
        ui = browse(server)
        ui.sees("tacet model pull")
        for view, text in [
            ("Sessions", "No session is kept"),
            ("Corpora", "no corpus yet"),
            ("Models", "no model yet"),
            ("Agent", "no task yet"),
            ("Inspector", "No model call"),
            ("Ledger", "is empty"),
            ("Machine", "No model can start"),
        ]:
            ui.go(view)
            expect(ui.page.get_by_role("main")).to_contain_text(text)
            ui.check_looks(f"{view.lower()}-empty")
    finally:
        server.stop()


def test_the_keyboard_is_enough(ui):
    keys = ui.page.keyboard

    def reach(locator):
        for _ in range(60):
            if locator.evaluate("e => e === document.activeElement"):
                return
            keys.press("Tab")
        raise AssertionError(f"Tab does not reach {locator}")

    def use(*names):
        for name in names:
            reach(ui.button(name))
            keys.press("Enter")

    use("Add documents")
    keys.press("ArrowUp")
    expect(ui.page.get_by_role("menuitem").last).to_be_focused()
    keys.press("Escape")
    use("Chat options")
    reach(ui.field("Secure"))
    for key in ("ArrowRight", "Tab", "Space", "Escape"):
        keys.press(key)
    expect(ui.button("Chat options")).to_be_focused()
    reach(ui.field("Model"))
    keys.press("ArrowDown")
    reach(ui.message)
    keys.type("Go on")
    keys.press("Enter")
    ui.sees(ANSWER)
    keys.press("Escape")
    ui.sees("Stopped.")
    use("End and wipe", "Open the report")
    ui.sees("The transcript, encrypted.")
    keys.press("Escape")
    reach(ui.page.get_by_role("link", name="Sessions"))
    keys.press("Enter")
    use("Clean up", "Destroy")
    ui.sees("It was destroyed.")
    reach(ui.page.get_by_role("link", name="Ledger"))
    keys.press("Enter")
    ui.sees("Session started")
    reach(ui.page.get_by_role("listbox"))
    for key in ("End", "ArrowUp", "Enter"):
        keys.press(key)
    ui.sees("Record 2: Change of state")
