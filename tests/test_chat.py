"""Conversations, through a pipe and on a terminal."""

import json

import pytest

import toy_model
from processes import Terminal
from toy_model import ANSWER

TURN = 19 + 4 + len(ANSWER) + 2  # the template, a four-letter prompt, the answer and its end


@pytest.fixture
def chat(tacet, tmp_path):
    def talk(model, lines, *args):
        result = tacet.ok(
            "chat", "--model", model, "--report", tmp_path / "report", *args, input=lines
        )
        return result, json.loads((tmp_path / "report").read_text())["session_profile"]

    return talk


def test_a_real_model_remembers_and_reuses_its_cache(chat, model):
    lines = "My dog is called Biscuit.\nWhat is my dog called?\n"
    result, profile = chat(model, lines, "--temp", 0, "--max-tokens", 20)
    assert "Biscuit" in result.stdout.splitlines()[-1]
    usage = profile["usage"]
    assert profile["turn_count"] == 2 and usage["cached_tokens"] > usage["input_tokens"] / 3


def test_end_blank_lines_and_fences(chat, toy):
    result, profile = chat(toy, '\ufeffaaaa\r\n\r\n"""\r\nb\r\n\r\nb\r\n"""\r\n/END\r\nnever\r\n')
    assert result.stdout == (ANSWER + "\n") * 2 and "privacy verified" in result.stderr
    assert profile["usage"]["input_tokens"] == 2 * 23 + TURN


@pytest.mark.parametrize(
    "setting, kept",
    [
        ("chat_context_turn_limit = 2", 2),
        (f"chat_context_token_budget = {2 * TURN}", 2),
        (f"chat_context_token_budget = {2 * TURN - 1}", 1),
        ("chat_context_token_budget = 1", 0),
    ],
)
def test_the_oldest_turns_drop(tacet, chat, toy, setting, kept):
    tacet.configure(setting)
    result, profile = chat(toy, "aaaa\n" * 5)
    seen = sum(min(earlier, kept) for earlier in range(5))
    assert profile["usage"]["input_tokens"] == 5 * 23 + seen * TURN
    assert profile["usage"]["dropped_turns"] == result.stderr.count("no longer sees") == 4 - kept


def test_a_long_chat_stays_inside_the_window(chat, toy):
    result, profile = chat(toy, "aaaa\n" * 60, "--ctx", 512, "--system", "Always there")
    assert result.stdout == (ANSWER + "\n") * 60 and "cut" not in result.stderr
    assert profile["usage"]["dropped_turns"] > 50 and profile["usage"]["system_tokens"] == 60 * 12


def test_ctrl_c_stops_an_answer_and_the_next_turn_works(tacet, endless, tmp_path):
    with Terminal(tacet, "chat", "--model", endless, "--report", tmp_path / "report") as terminal:
        for prompt in ("the first question, in private", "aaaa"):
            terminal.expect("> ")
            terminal.type(prompt + "\r")
            terminal.expect(ANSWER)
            terminal.type("\x03")
            terminal.expect("stopped; that turn is not kept")
        terminal.expect("> ")
        terminal.type("half a thought\x03")
        terminal.expect("Ctrl-D ends the chat.")
        terminal.expect("> ")
        terminal.type("\x04")
        terminal.expect("privacy verified")
        assert terminal.process.wait(30) == 0
    profile = json.loads((tmp_path / "report").read_text())["session_profile"]
    assert (profile["turn_count"], profile["usage"]["input_tokens"]) == (0, 49 + 23)
    assert not list(tacet.home.glob("*history*"))


def test_ctrl_c_while_the_prompt_is_read(tacet, model, tmp_path):
    flags = ["--temp", 0, "--max-tokens", 12, "--report", tmp_path / "report"]
    with Terminal(tacet, "chat", "--model", model, *flags) as terminal:
        terminal.expect("> ")
        terminal.type("\x1b[200~" + "1" * 3500 + "\x1b[201~\r")
        terminal.expect("Reading")
        terminal.type("\x03")
        terminal.expect("stopped")
        terminal.expect("> ")
        terminal.type("What is the capital of France?\r")
        terminal.expect("Paris")
        terminal.expect("> ")
        terminal.type("/end\r")
        terminal.expect("privacy verified")
        terminal.process.wait(30)
    assert json.loads((tmp_path / "report").read_text())["session_profile"]["turn_count"] == 1


def test_a_paste_is_one_message_and_a_long_one_does_not_end_the_chat(tacet, toy):
    with Terminal(tacet, "chat", "--model", toy, "--ctx", 100) as terminal:
        terminal.expect("> ")
        terminal.type("\x1b[200~" + "é\r" * 40 + "\x1b[201~\r")
        assert ANSWER not in terminal.expect("the prompt is 138 tokens and the window is 100")
        terminal.expect("> ")
        terminal.type("shorter, and still private\r")
        terminal.expect(ANSWER)
        terminal.expect("> ")
        terminal.type("\x04")
        terminal.expect("privacy verified")


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_model_cannot_steer_the_terminal(tacet, tmp_path, no_colour):
    says = [
        "<think>",
        "\x1b[2Jhm",
        "</think>",
        "\x1b]0;title\x07",
        "\r",
        "\x9b31m",
        "\u202e",
        "done",
    ]
    model = toy_model.write(tmp_path / "m.gguf", says)
    with Terminal(tacet, "run", "--model", model, env={"NO_COLOR": no_colour}) as terminal:
        terminal.expect("> ")
        terminal.type("hello\r")
        terminal.expect("␛[2Jhm")
        terminal.expect("␛]0;title␇\ufffd31m\ufffddone")
        assert ("\x1b[32m" in terminal.expect("tacet: privacy verified")) != bool(no_colour)
