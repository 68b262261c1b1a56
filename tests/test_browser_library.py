"""Sessions, corpora, models and the machine, in a browser."""

import pytest
from playwright.sync_api import expect

import corpora
import vaults
from harness import wait_for
from test_validate import broken

pytest_plugins = ["serve_fixtures", "browsing"]
pytestmark = pytest.mark.browser


def test_a_session_is_kept_read_resumed_and_destroyed(real):
    tacet = real.server.tacet
    real.press("Chat options")
    expect(real.field("Keep the transcript")).to_be_disabled()
    real.field("Standard").check()
    real.field("Keep the transcript").check()
    real.field("Keep it").select_option(label="For a day")
    real.press("Done")
    real.ask("My name is Quillon. Say hello.")
    real.press("End and wipe")
    real.sees("The transcript is kept, encrypted")
    (id,) = vaults.rows(tacet)
    assert vaults.lifecycle(tacet, id)["retention_policy"] == "retain_for_duration"

    real.go("Sessions")
    real.lacks("Quillon")
    real.press("Read it")
    real.sees("My name is Quillon.")
    real.rows("Sessions").click()
    real.check_looks("sessions")
    real.press("Resume")
    real.ask("What is my name?")
    assert real.server.records("snapshot")[-1]["composition"]["message_count"] == 3
    real.press("End and wipe")
    real.sees("Wiped, and verified")
    assert len(vaults.prompts(tacet, id)) == 2

    real.go("Sessions")
    real.press("Change retention")
    real.field("Amount").fill("99999")
    real.press("Save")
    assert real.field("Amount").evaluate("input => input.validity.rangeOverflow")
    real.check_looks("retention")
    real.field("Keep it").select_option(label="Until it is cleaned up")
    real.press("Save")
    real.sees("Its retention was changed.")
    assert vaults.lifecycle(tacet, id)["retention_deadline"] is None
    real.press("Reconcile")
    real.sees("It was reconciled.")
    real.press("Clean up", "Cancel")
    assert vaults.is_stored(tacet, id)
    real.press("Clean up", "Destroy", "Receipt")
    real.sees("DELETION RECEIPT")
    assert not vaults.is_stored(tacet, id)
    assert id in tacet.ok("log", "verify", real.downloaded("Download the receipt")).stdout
    real.check_looks("receipt")
    real.press("Close", "Report")
    real.sees("The stored transcript was destroyed.")


def test_a_corpus_is_made_by_path_searched_and_destroyed(ui, papers):
    (papers / "broken.pdf").write_bytes(b"%PDF-")
    ui.go("Corpora")
    ui.press("New corpus")
    ui.field("Name").fill("Papers")
    ui.field("By path").check()
    ui.field("Files and folders").fill("/nowhere/at/all")
    ui.press("Make the corpus")
    expect(ui.page.get_by_role("alert")).to_contain_text("/nowhere/at/all")
    ui.check_looks("corpus-new")
    ui.field("Files and folders").fill(f"\n {papers} \n")
    ui.press("Make the corpus")
    (id,) = wait_for(lambda: [i for i, row in corpora.rows(ui.server.tacet).items() if row["name"]])
    ui.sees("6 of 7 files", "broken.pdf", f"vault/objects/{id}")
    ui.field("Search the corpus").fill("ferry budget")
    ui.press("Search")
    ui.sees("minutes.pdf, page 2")
    ui.check_looks("corpora")

    ui.press("Ask it", "Chat options")
    ui.field("Standard").check()
    ui.field("Keep the transcript").check()
    ui.press("Done")
    expect(ui.ask("What must the tenant give?")).to_contain_text("wrenfield-lease.md")
    ui.go("Corpora")
    ui.press("Clean up")
    ui.field("Also destroy").check()
    ui.press("Destroy")
    ui.sees("1 retained session answered from it: destroyed too.")
    ui.lacks("ferry")
    assert corpora.state(ui.server.tacet, id) == "cleanup_succeeded"
    ui.go("Chat")
    ui.sees("The server ended this chat", "Detach it")
    ui.lacks("tenant")


def test_each_model_says_whether_it_can_start(browse, serve, embedder, toy, tmp_path):
    (tmp_path / "junk.gguf").write_bytes(b"not a model")
    ui = browse(
        serve("max_tokens = 77\ngpu_layers = 0", junk=tmp_path / "junk.gguf", mini=embedder)
    )
    ui.go("Models")
    cards = ui.page.get_by_role("article")
    expect(cards).to_contain_text(["readydefault", "ready", "cannot start", "embedder"])
    expect(cards.nth(2).get_by_role("alert")).to_contain_text("junk.gguf")
    ui.sees("The engine is ready", str(toy), "Up to 77 tokens", "0 layers")
    ui.check_looks("models")
    ui.press("Chat with endless")
    expect(ui.field("Model")).to_have_value("endless")


def test_a_validation_is_run_and_charted_beside_one_that_failed(real, tmp_path):
    leaky = broken(real.server.tacet, tmp_path, "pages_zero")
    leaky.fails(1, "the release gate failed", "validate", "--rounds", 1)
    real.go("Machine")
    real.sees("The gate failed", "file_confinement")
    real.field("Rounds").select_option("1")
    real.press("Run a validation")
    expect(real.page.get_by_role("progressbar")).to_be_visible()
    real.sees("The gate passed", "2 validations, of which 1 failed. Trend: improved.")
    stages = real.page.get_by_role("list", name="Residue by stage").get_by_role("listitem")
    expect(stages.first).to_contain_text("in 1 of 1 run")
    expect(stages.last).to_contain_text("0 copies, in 0 of 4 runs")
    real.check_looks("machine")
    real.page.get_by_role("button", name="failed").click()
    expect(stages.last).to_contain_text("in 4 of 4 runs")
