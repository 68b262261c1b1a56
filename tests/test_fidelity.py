"""The engine says what llama.cpp's own program says."""

import os
import re
import subprocess

import numpy as np
import pytest

from harness import BUILD, DEPS

PROMPTS = [
    "What is the capital of France?",
    "Write a Python function that reverses a list.",
    "Translate into English: Grüße aus Köln 🦉",
]
PASSAGE = (
    "The harbour master keeps three ledgers. The first lists every ship that enters before dawn. "
    "The second lists the cargo of each, and the third the names of those who did not return."
)
# Q8_0 rounds each activation to 8 bits, so a different order of sums moves a logit by about this.
ROUNDING = 0.75


def framed(prompt):
    return f"<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"


def logits(model, kernels, text):
    raw = subprocess.check_output([BUILD / "tests/engine_logits", model, kernels, text])
    return np.frombuffer(raw, np.float32)


@pytest.mark.parametrize("prompt", PROMPTS)
def test_greedy_output_equals_llama_completion(tacet, model, prompt):
    flags = [
        "-no-cnv",
        "--no-display-prompt",
        "--no-escape",
        "--temp",
        "0",
        "-n",
        "24",
        "-c",
        "512",
    ]
    command = [DEPS / "llama/bin/llama-completion", "-m", model, "-p", framed(prompt), *flags]
    theirs = subprocess.run(
        command, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL
    ).stdout
    theirs = theirs.replace(" [end of text]", "").strip()
    flags = ["--system", "", "--temp", 0, "--max-tokens", 24]
    ours = tacet.ok("run", "--model", model, *flags, input=prompt).stdout.strip()
    assert len(theirs) > 10

    agreed = os.path.commonprefix([ours, theirs])
    text = framed(prompt) + ("" if ours == theirs else re.sub(r" ?\w*\Z", "", agreed))
    library, kernels = logits(model, "library", text), logits(model, "auto", text)
    likely = library > library.max() - 5
    assert np.abs(library - kernels)[likely].max() < ROUNDING
    if ours != theirs:  # Then it was a near tie.
        best, second = np.sort(library)[:-3:-1]
        assert best - second < ROUNDING, (ours, theirs)


@pytest.mark.parametrize("sampling", [["--temp", 0], ["--temp", 0.9, "--seed", 3]])
def test_prompt_lookup_does_not_change_what_is_sampled(tacet, model, sampling):
    def run(*args):
        prompt = f"Repeat this text exactly, twice:\n\n{PASSAGE}"
        return tacet.json(
            "run", "--model", model, "--max-tokens", 70, *sampling, *args, input=prompt
        )

    guessing, plain = run(), run("--no-lookup")
    assert guessing["stdout"] == plain["stdout"]
    assert guessing["report"]["session_profile"]["usage"]["guessed_right_tokens"] > 10
    assert plain["report"]["session_profile"]["usage"]["guessed_tokens"] == 0
