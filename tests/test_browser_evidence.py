"""The ledger, the inspector and the agent's tasks, in a browser."""

import json

import pytest
from playwright.sync_api import expect

import ledger_growth
import ledgers

pytest_plugins = ["serve_fixtures", "browsing"]
pytestmark = pytest.mark.browser


def test_the_ledger_passes_its_check_and_then_fails_it(ui, toy):
    tacet = ui.server.tacet
    for _ in range(2):
        tacet.ok("run", input="A question")
    ui.go("Ledger")
    expect(ui.rows("Records")).to_contain_text(["Session ended", "Model reply", "Model call"])
    ui.press("Verify")
    ui.sees("consistent with itself", "Every hash of 8 records", "Whose key signed them")
    ui.check_looks("ledger")
    assert (
        ui.downloaded("Download the checkpoint").read_text() == tacet.ok("log", "checkpoint").stdout
    )
    ui.page.get_by_text("Verify against").click()
    ui.field("Your copy").fill(ui.downloaded("Download the key").read_text())
    ui.field("An earlier checkpoint").fill(tacet.ok("log", "checkpoint").stdout.strip())
    ui.press("Verify")
    ui.sees("matches your checkpoint", "by the key that you gave")
    ui.lacks("Whose key signed them")
    for label in ("Your copy", "An earlier checkpoint"):
        ui.field(label).fill("")
    ui.field("Type of record").select_option("session_ended")
    expect(ui.rows("Records")).to_have_count(2)
    ui.rows("Records").get_by_text("Session ended").first.click()
    ui.press("Open the report")
    ui.sees("Wiped, and verified")
    for _ in range(2):
        ui.page.keyboard.press("Escape")
    ui.field("Type of record").select_option("")

    file = tacet.home / "ledger/records.jsonl"
    with file.open("r+b") as in_place:
        in_place.write(file.read_bytes().replace(b'"status":"ok"', b'"status":"no"', 1))
    ui.press("Verify")
    ui.sees("The ledger failed its check", "Nothing is proved from record 3 on.")
    expect(ui.page.get_by_text("The ledger failed its check")).to_be_in_viewport()
    expect(ui.rows("Records").filter(has=ui.page.locator(".bad"))).to_contain_text(
        ["no, 9 tokens out"]
    )
    ui.check_looks("ledger-failed")


def test_ten_thousand_records_are_drawn_a_screen_at_a_time(browse, serve, tacet, toy, tmp_path):
    seed = ledgers.Ledger(tmp_path / "seed")
    seed.tacet.ok("run", "--model", toy, input="A question")
    ledger_growth.grow(ledgers.DRIVER, tacet.home, seed.file.read_text().splitlines(), 10_000)
    ui = browse(serve())
    ui.go("Ledger")
    numbers = ui.rows("Records").locator("code:first-child")
    expect(numbers.first).to_have_text("10000")
    ui.page.get_by_role("listbox").press("End")
    expect(numbers.last).to_have_text("1")
    assert numbers.count() < 30


def test_the_inspector_shows_each_turn_and_why_the_cache_missed(real):
    real.press("Chat options")
    real.field("Manual").check()
    real.field("Turn limit").fill("2")
    real.press("Done")
    for country in ("France", "Spain", "Italy", "Japan"):
        real.ask(f"What is the capital of {country}?")
    real.press("Life cycle", "Its context")
    real.sees("Turn 4 of 4", "Why the cache missed", "2 added, 2 removed")
    calls = list(
        map(json.loads, real.server.tacet.ok("context", "list", "--json").stdout.splitlines())
    )
    tiles = real.page.get_by_role("list", name="Health").get_by_role("listitem")

    def shown(call):
        figures = (
            call["health"][name] for name in ("pressure", "cache_hit", "drift", "repetition")
        )
        return ["–" if figure is None else f"{figure // 10 / 10:.1f}%" for figure in figures]

    expect(tiles).to_contain_text([*shown(calls[3]), "Yes"])
    expect(real.rows("Events").first).to_contain_text("Turn 4")
    real.check_looks("inspector")
    real.field("Against turn").fill("1")
    real.sees("5 added, 1 removed")
    real.page.get_by_role("slider").press("Home")
    real.sees("Turn 1 of 4", "cold start", "The cache was empty")
    expect(tiles).to_contain_text([*shown(calls[0]), "No"])
    real.lacks("France")


def test_a_task_shows_its_decisions_and_its_diff_until_it_is_destroyed(ui, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "sums.py").write_text("def add(a, b):\n    return a - b\n")
    markup = "<img src=x onerror=alert(1)>"
    actions = [
        {"type": "read_file", "path": "sums.py"},
        {"type": "read_file", "path": "../outside.txt"},
        {"type": "replace_text", "path": "sums.py", "old": "a - b", "new": f"a + b  # {markup}"},
        {"type": "complete", "summary": "It adds now."},
    ]
    (tmp_path / "script").write_text("".join(f"{json.dumps(action)}\n" for action in actions))
    ui.server.tacet.ok(
        *("agent", "run", "--workspace", project, "--task", "Make add() add"),
        *("--model", f"script:{tmp_path}/script", "--output", tmp_path / "fix.patch"),
    )
    ui.go("Agent")
    ui.rows("Tasks").click()
    ui.sees("Make add() add", str(project))
    timeline = ui.rows("Timeline")
    expect(timeline).to_contain_text(
        ["Started", "Model call", "sums.py", "allow", "outside", "deny"]
    )
    expect(ui.page.locator(".patch .removed")).to_have_text(["-    return a - b"])
    expect(ui.page.locator(".patch .added")).to_have_text([f"+    return a + b  # {markup}"])
    ui.check_looks("agent")
    ui.page.locator(".patch").scroll_into_view_if_needed()
    ui.check_looks("agent-diff")
    timeline.filter(has_text="Model call").nth(1).click()
    ui.page.get_by_text("What the model saw").click()
    expect(ui.page.get_by_role("dialog").locator("pre")).to_contain_text(
        ["Make add() add", "a - b"]
    )
    ui.check_looks("agent-call")
    ui.press("Close", "Its context")
    ui.sees("Turn 4 of 4")
    ui.go("Agent")
    ui.sees("Make add() add")
    ui.press("Clean up", "Destroy")
    ui.lacks("Make add() add")
    ui.press("Receipt")
    ui.sees("DELETION RECEIPT")
