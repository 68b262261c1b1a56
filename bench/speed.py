"""Tokens a second, beside Ollama on the same files and prompts."""

import subprocess
from pathlib import Path
from statistics import median

from bench import peers
from bench.common import (
    CHAT_MODELS,
    ROOT,
    chat_model,
    framed,
    heading,
    prompt_of,
    prose,
    row,
    tacet,
)

ANSWER_TOKENS = 64
ROUNDS = {100: 3, 2000: 1}  # Ollama needs most of a minute for one long prompt.


def ours(
    model: Path, prompt: str, *flags: str, tokens: int = ANSWER_TOKENS
) -> tuple[float, float, float]:
    """Prompt speed, generation speed, and the bytes that one token has to read."""
    settings = ["--system", "", "--temp", 0, "--max-tokens", tokens, *flags]
    report = tacet("run", "--model", model, *settings, prompt=prompt)["report"]
    usage = report["session_profile"]["usage"]
    return (
        usage["input_tokens"] / usage["prompt_us"] * 1e6,
        (usage["output_tokens"] - 1) / usage["generation_us"] * 1e6,
        model.stat().st_size + report["llama_runtime"]["wiped"]["kv_bytes"],
    )


def theirs(
    server: peers.Server, name: str, prompt: str, tokens: int = ANSWER_TOKENS
) -> tuple[float, float]:
    options = {"temperature": 0, "num_predict": tokens, "repeat_penalty": 1, "stop": ["<|im_end|>"]}
    request = {
        "model": name,
        "prompt": framed(prompt),
        "raw": True,
        "stream": False,
        "options": options,
    }
    reply = server.post("/api/generate", request)
    return (
        reply["prompt_eval_count"] / reply["prompt_eval_duration"] * 1e9,
        reply["eval_count"] / reply["eval_duration"] * 1e9,
    )


def memory_speed() -> float:
    return float(subprocess.check_output([ROOT / "build/tests/read_speed"]))


def compare(server: peers.Server, name: str, model: Path, kernels: str) -> None:
    theirs(server, name, "Hello", 2)  # Loads the model.
    ours(model, "Hello", tokens=2)  # Brings the file into the page cache.
    for context, rounds in ROUNDS.items():
        samples = []
        for prompt in (prompt_of(context, number) for number in range(rounds)):
            mine = ours(model, prompt, "--kernels", kernels, "--no-lookup")
            samples.append((*mine, memory_speed(), *theirs(server, name, prompt)))
        read, write, size, memory, their_read, their_write = map(median, zip(*samples, strict=True))
        row(
            *(name, context, f"{read:.0f}", f"{their_read:.0f}", f"{read / their_read:.1f}x"),
            *(f"{write:.1f}", f"{their_write:.1f}", f"{write / their_write:.1f}x"),
            f"{write * size / memory:.0%} of {memory / 1e9:.0f} GB/s",
        )
    server.post("/api/generate", {"model": name, "keep_alive": 0})


def copying(server: peers.Server, name: str, model: Path) -> None:
    prompt = f"Copy the following text exactly, without any change.\n\n{prose(400, 150)}"
    ours(model, "Hello", tokens=2)
    plain, guessing = (
        ours(model, prompt, *flags, tokens=160)[1] for flags in (["--no-lookup"], [])
    )
    peer = theirs(server, name, prompt, 160)[1]
    row(
        name,
        f"{guessing:.0f}",
        f"{plain:.0f}",
        f"{guessing / plain:.1f}x",
        f"{peer:.0f}",
        f"{guessing / peer:.1f}x",
    )
    server.post("/api/generate", {"model": name, "keep_alive": 0})


def run() -> None:
    models = {f"{size}-{quant}": chat_model(size, quant) for size, quant in CHAT_MODELS}
    columns = [
        "Model",
        "Context",
        "Prompt",
        "Ollama",
        "Ratio",
        "Generation",
        "Ollama",
        "Ratio",
        "Memory read speed",
    ]
    for kernels, title in (("auto", "Best kernels of each"), ("avx2", "AVX2 kernels of each")):
        with peers.ollama(models, avx2_only=kernels == "avx2") as server:
            heading(f"{title}, tokens a second:", columns)
            for name, model in models.items():
                compare(server, name, model, kernels)
    with peers.ollama(models) as server:
        columns = ["Model", "With lookup", "Without", "Ratio", "Ollama", "Ratio"]
        heading("An answer that copies its prompt, tokens a second:", columns)
        for name, model in models.items():
            copying(server, name, model)
