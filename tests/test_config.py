"""The config file."""

import random

import pytest

from toy_model import ANSWER

NULLCONTEXT = r"""
llama_path = "C:\\dev\\llama.cpp\\llama-server.exe"
default_model = "second"
default_mode = "standard"
max_tokens = 4
gpu_layers = 999
chat_template = "auto"
chat_context_token_budget = 2048
chat_context_turn_limit = 12

[[models]]
id = "first"
name = "On another machine"
model_path = "C:\\models\\first.gguf"

[[models]]
id = "second"
description = "A toy"
model_path = "toy.gguf"
max_tokens = 2
gpu_layers = 999
chat_template = "chatml"
chat_context_token_budget = 3072
chat_context_turn_limit = 16
"""


@pytest.mark.parametrize(
    "saved",
    [
        NULLCONTEXT,
        "\ufeff" + NULLCONTEXT.replace("\n", "\r\n"),
        NULLCONTEXT.replace("standard", "Standard"),
    ],
    ids=["clean", "windows", "letter-case"],
)
def test_a_nullcontext_file_works_as_it_is(tacet, toy, saved):
    tacet.configure(saved)
    (tacet.home / "toy.gguf").symlink_to(toy)
    result = tacet.ok("run", "--json", input="hi")
    assert '"stdout":"The toy"' in result.stdout and '"security_mode":"standard"' in result.stdout
    assert "the engine is built in" in result.stderr
    assert tacet.ok("run", "--max-tokens", 3, input="hi").stdout == "The toy model\n"


def test_where_the_file_is_looked_for(tacet, toy, tmp_path):
    file = tmp_path / "tacet/config.toml"
    file.parent.mkdir()
    file.write_text(f"model_path = '~/{toy.name}'")
    home = {"HOME": str(toy.parent)}
    for args in (["--config", file, "run"], ["run", f"--config={file}"]):
        assert ANSWER in tacet.ok(*args, input="hi", env=home).stdout
    xdg = {
        "TACET_HOME": "",
        "XDG_CONFIG_HOME": str(tmp_path),
        "XDG_DATA_HOME": str(tmp_path / "data"),
    }
    assert ANSWER in tacet.ok("run", input="hi", env=home | xdg).stdout
    tacet.fails(2, "cannot open /gone.toml", "run", "--config", "/gone.toml")


@pytest.mark.parametrize(
    "text, message",
    [
        ("max_token = 1", "unknown key 'max_token'"),
        ("[server]\nport = 1", "unknown key 'server'"),
        ("max_tokens = 'many'", "max_tokens must be a whole number"),
        (
            "chat_context_token_budget = 0",
            "chat_context_token_budget must be a whole number from 1",
        ),
        ("chat_context_turn_limit = -1", "chat_context_turn_limit must be a whole number from 1"),
        ("default_mode = 'open'", "default_mode must be one of"),
        ("prompt_lookup = 1", "prompt_lookup must be true or false"),
        ("temperature = nan", "temperature must be a number"),
        ('system = "a\\u0000b"', "system must be text"),
        ("models = 1", "models must be a list"),
        ("[[models]]\nid = 'a'", "[[models]] number 1: model_path is missing"),
        ("[[models]]\nid = 'a'\nmodel_path = 'a'\nsize = 1", "number 1: unknown key 'size'"),
        ("[[models]]\nid = 'a'\nmodel_path = 'a'\n" * 2, "two models have the id 'a'"),
        ("\n\nmax_tokens = = 1", "config.toml: line 3"),
        ("a = " + "[" * 99, "line 1"),
        ("a" + ".a" * 100_000 + " = 1", "line 1 has more than 4096 dots"),
        ("#" * (2 << 20), "larger than the limit of 1.0 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_named(tacet, text, message):
    tacet.configure(text)
    tacet.fails(2, message, "run", input="hi")


def test_a_mangled_file_never_crashes(tacet):
    rng = random.Random(7)
    for _ in range(60):
        text = list(NULLCONTEXT)
        for _ in range(rng.randint(1, 4)):
            text[rng.randrange(len(text))] = rng.choice("[]{}\"'\\=.#\n\0é-9")
        tacet.configure("".join(text))
        result = tacet("run", input="hi")
        assert result.returncode == 2 and result.stderr.startswith("tacet: ")
