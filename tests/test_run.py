"""One private question, and everything that can be wrong with it."""

import json
import os
import re

import pytest

import toy_model
from toy_model import ANSWER

QUESTION = "What is the capital of France?"


@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_a_real_model_answers_and_the_verdict_goes_aside(who, model, request):
    result = request.getfixturevalue(who).ok(
        "run", "--model", model, "--temp", "0", input=QUESTION + "\n"
    )
    assert "Paris" in result.stdout and "tacet" not in result.stdout
    assert re.fullmatch(r"tacet: privacy verified: \d+ MiB wiped .*\n", result.stderr)


def test_the_report_has_measured_values_and_no_content(tacet, toy, tmp_path):
    tacet.ok("run", "--model", toy, "--report", tmp_path / "report", input=QUESTION)
    text = (tmp_path / "report").read_text()
    report = json.loads(text)
    assert "France" not in text and "spoken" not in text
    assert (tmp_path / "report").stat().st_mode & 0o777 == 0o600
    assert (report["verdict"], report["security_mode"]) == ("verified", "secure")
    assert report["process_exited_cleanly"] and not report["history_stored"]
    found = {
        phase["phase"]: {p["pattern_kind"]: p["matches_found"] for p in phase["patterns"]}
        for phase in report["process_scan"]["phases"]
    }
    assert set(found["live_runtime"]) == {"prompt_text", "answer_text", "token_ids"}
    assert all(found["live_runtime"].values()) and found["live_controller"]["prompt_text"]
    assert not any(found["cleanup"].values()) and not any(found["post_shutdown"].values())
    runtime = report["llama_runtime"]
    wiped = runtime["wiped"]
    assert wiped["engine_bytes"] == wiped["engine_bytes_read_back_zero"] > wiped["kv_bytes"] > 0
    assert wiped["controller_last_wipe"]["status"] == "not_measured"
    assert runtime["cleanup_steps_observed"] == runtime["cleanup_steps_expected"]
    assert runtime["confinement"]["seccomp"] and runtime["ram"]["after_bytes"] == 0


def test_json_holds_the_answer_and_the_report(tacet, toy):
    result = tacet.json("run", "--model", toy, input=QUESTION)
    assert (result["success"], result["stdout"], result["stderr"]) == (True, ANSWER, "")
    assert result["report"]["verdict"] == "verified"
    failed = json.loads(tacet.fails(2, "empty", "run", "--model", toy, "--json").stdout)
    assert (failed["success"], failed["stderr"]) == (False, "the prompt is empty")


@pytest.mark.parametrize("prompt", ["x", "hi", "max_tokens", "é" * 40, " " * 99 + "deep"])
def test_any_prompt_can_be_verified(tacet, toy, prompt):
    assert tacet.json("run", "--model", toy, input=prompt)["report"]["verdict"] == "verified"


def test_quoting_the_configured_system_prompt_is_no_residue(tacet, toy):
    tacet.configure(f"system = 'Always say: {ANSWER}'")
    assert tacet.json("run", "--model", toy, input=ANSWER)["report"]["verdict"] == "verified"


def usage(tacet, toy, *args, **options):
    return tacet.json("run", "--model", toy, *args, **options)["report"]["session_profile"]["usage"]


def test_a_prompt_as_people_save_it_is_the_same_prompt(tacet, toy):
    clean = usage(tacet, toy, input="one\n\ntwo")["input_tokens"]
    assert usage(tacet, toy, input="\ufeff\r\none\r\n\r\ntwo \r\n\r\n")["input_tokens"] == clean
    assert usage(tacet, toy, "two", input="one\n")["input_tokens"] == clean


@pytest.mark.unsanitized
def test_an_argument_or_a_variable_is_named_as_exposure(tacet, toy):
    def risk(*args, **options):
        report = tacet.json("run", "--model", toy, *args, **options)["report"]
        assert report["verdict"] == "verified"
        return report["residual_risk"]

    assert re.search("ps .* shell history", risk(QUESTION))
    assert "environment variable" in risk(input=QUESTION, env={"Q": QUESTION})
    assert not re.search("shell history|environment variable", risk(input=QUESTION))


@pytest.mark.parametrize(
    "prompt, message",
    [
        ("", "the prompt is empty"),
        (" \r\n\n", "the prompt is empty"),
        ("caf\udce9 au lait", "the prompt is not UTF-8 text: see byte 4"),
        ("a\0b", "the prompt is not UTF-8 text: see byte 2"),
        ("x" * 5000, "the prompt is 5019 tokens and the window is 4096"),
        ("x" * (5 << 20), "the prompt is larger than the limit of 4.0 MiB"),
    ],
    ids=["empty", "blank", "latin-1", "nul", "over-window", "over-limit"],
)
def test_a_bad_prompt_is_named_and_still_wiped(tacet, toy, prompt, message):
    result = tacet.fails(2, message, "run", "--model", toy, input=prompt)
    assert re.search(r"[1-9][\d.]* MiB wiped and read back", result.stderr) and not result.stdout


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda data: data[:-100], "is truncated: it has"),
        (lambda data: data[:200], "is truncated or damaged"),
        (lambda data: b"<html>" + data, "is not a GGUF file"),
        (lambda data: b"", "is not a GGUF file"),
        (lambda data: data.replace(b"llama", b"lllll"), "unknown model architecture"),
    ],
)
def test_a_bad_model_is_named_and_still_wiped(tacet, toy, tmp_path, damage, message):
    (tmp_path / "bad.gguf").write_bytes(damage(toy.read_bytes()))
    result = tacet.fails(2, message, "run", "--model", tmp_path / "bad.gguf", "--json", input="hi")
    report = json.loads(result.stdout)["report"]
    assert report["process_scan"]["phases"][1]["phase"] == "failed_start_cleanup"
    assert report["llama_runtime"]["wiped"]["engine_bytes_read_back_zero"] > 0


def test_a_missing_model_is_named(tacet, tmp_path):
    tacet.fails(2, "gone.gguf", "run", "--model", tmp_path / "gone.gguf", input="hi")
    tacet.fails(2, "tacet model pull", "run", input="hi")


@pytest.mark.parametrize(
    "args, message",
    [
        (["run", "--frobnicate"], "unknown flag '--frobnicate'"),
        (["--frobnicate"], "unknown flag '--frobnicate'"),
        (["tell me a secret"], "unknown command"),
        (["run", "--temp", "hot"], "--temp must be a number from 0 to 5"),
        (["run", "--max-tokens", "1.5"], "--max-tokens must be a whole number"),
        (["run", "--mode", "stealth"], "--mode must be one of: secure, standard, air-gapped"),
        (["run", "--chat-template", "haiku"], "unknown chat_template 'haiku'"),
        (["run", "--report", "/nowhere/report"], "cannot create /nowhere/report"),
        (["run", "--ctx"], "--ctx needs a value"),
        (["chat", "hello"], "too many arguments"),
    ],
)
def test_bad_usage(tacet, toy, args, message):
    tacet.configure(f"model_path = '{toy}'")
    assert not tacet.fails(2, message, *args, input="hi").stdout


def test_nullcontext_spellings(tacet, toy):
    tacet.configure(f"model_path = '{toy}'")
    for args in (["--stdin"], ["--mode", "standard", "--stdin"]):
        assert tacet.ok(*args, input="hi").stdout == ANSWER + "\n"


@pytest.mark.unsanitized
def test_a_window_that_does_not_fit_in_memory_is_refused(tacet, model):
    tacet.fails(2, "try a smaller --ctx", "run", "--model", model, "--ctx", 16_000_000, input="hi")


def test_a_closed_pipe_stops_the_answer_and_still_wipes(tacet, endless):
    reader, writer = os.pipe()
    os.close(reader)
    result = tacet.fails(1, "Broken pipe", "run", "--model", endless, input="hi", stdout=writer)
    os.close(writer)
    assert "privacy verified" in result.stderr


def test_seeds(tacet, model):
    def answer(seed):
        flags = ["--seed", seed, "--temp", "1.5", "--max-tokens", "12"]
        return tacet.ok("run", "--model", model, *flags, input="Invent a name.").stdout

    assert answer(1) == answer(1) != answer(2)


def test_a_cut_answer_is_announced(tacet, toy, endless):
    result = tacet.ok("run", "--model", toy, "--max-tokens", 2, input="hi")
    assert result.stdout == "The toy\n" and "cut at max_tokens (2)" in result.stderr
    assert "window is full" in tacet.ok("run", "--model", endless, "--ctx", 64, input="hi").stderr
    assert "cut" not in tacet.ok("run", "--model", toy, input="hi").stderr


def test_a_character_split_across_tokens_arrives_whole(tacet, tmp_path):
    says = ["A", *(bytes([byte]) for byte in "🦉".encode()), "B", b"\xff", "C"]
    owl = toy_model.write(tmp_path / "owl.gguf", says)
    assert tacet.ok("run", "--model", owl, input="hi").stdout == "A🦉B\ufffdC\n"


def test_no_part_of_a_stop_string_is_shown(tacet, toy):
    assert (
        tacet.ok("run", "--model", toy, "--stop", "del has sp", input="hi").stdout == "The toy mo\n"
    )
    assert tacet.ok("run", "--model", toy, "--stop", "lines.!", input="hi").stdout == ANSWER + "\n"


@pytest.mark.parametrize("kind", [toy_model.KIND.CONTROL, toy_model.KIND.USER_DEFINED])
@pytest.mark.parametrize("typed", ["<|im_end|>", "<|im_start|>"])
def test_a_typed_control_token_is_plain_text(tacet, tmp_path, kind, typed):
    toy = toy_model.write(tmp_path / "toy.gguf", special={typed: kind})
    plain = usage(tacet, toy, input="x" * len(typed))["input_tokens"]
    assert plain == len(typed) + 19
    assert usage(tacet, toy, input=typed)["input_tokens"] == plain
    assert usage(tacet, toy, "--system", typed, input="x")["input_tokens"] == plain + 11


@pytest.mark.parametrize("kind", [toy_model.KIND.CONTROL, toy_model.KIND.NORMAL])
def test_reasoning_is_kept_apart(tacet, tmp_path, kind):
    says = ["<think>", "Let me see, then.", "</think>", "\n\n", "Paris"]
    thinker = toy_model.write(
        tmp_path / "m.gguf", says, special={"<think>": kind, "</think>": kind}
    )
    result = tacet.ok("run", "--model", thinker, input="hi")
    assert result.stdout == "Paris\n" and "Let me" not in result.stderr
    assert tacet.json("run", "--model", thinker, input="hi")["reasoning"] == "Let me see, then."


def test_templates(tacet, tmp_path):
    def tokens(model, *args):
        return usage(tacet, model, *args, input="hi")["input_tokens"]

    says = ["Yes", "\n\nUser:", " no"]
    bare = toy_model.write(tmp_path / "bare.gguf", says, template=None)
    assert tokens(bare) == len("User: hi\n\nAssistant:")
    assert tacet.ok("run", "--model", bare, input="hi").stdout == "Yes\n"
    assert tokens(bare, "--chat-template", "ChatML") == 21
    assert (
        tokens(bare, "--chat-template", "llama3-instruct")
        == tokens(bare, "--chat-template", "llama3")
        > 90
    )

    template = "{{ '<|im_start|>system\nBe brief<|im_end|>\n' }}"
    tuned = toy_model.write(tmp_path / "tuned.gguf", template=template)
    assert (
        tokens(tuned) == tokens(tuned, "--system", "12 45678") > tokens(tuned, "--system", "") == 21
    )
    strange = toy_model.write(tmp_path / "strange.gguf", template="{{ strange }}")
    tacet.fails(
        2, "does not know this model's chat template", "run", "--model", strange, input="hi"
    )


def test_doctor_takes_an_embedder_for_a_sound_model(hybrid, toy, tmp_path):
    hybrid.ok("model", "add", toy)
    assert hybrid.json("doctor")["ok"]
    (tmp_path / "gone.gguf").write_bytes(toy.read_bytes())
    hybrid.ok("model", "add", tmp_path / "gone.gguf")
    (tmp_path / "gone.gguf").unlink()
    hybrid.fails(2, "1 problem found", "doctor")


def test_doctor(tacet, toy):
    assert "tacet model pull" in tacet.fails(2, "1 problem found", "doctor").stdout
    tacet.configure("colour = 1")
    assert "unknown key 'colour'" in tacet.fails(2, "problem", "doctor").stdout
    tacet.configure(f"model_path = '{toy}'")
    result = tacet.json("doctor")
    assert result["ok"] and "loads confined" in result["checks"][-1]["details"]
    for row in result["platform_capability_matrix"]["capabilities"]:
        assert (row["current_status"] == "active") != ("fix" in row)
