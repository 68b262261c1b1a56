"""What a one-shot run costs besides inference: the cold start, privacy, and memory."""

import subprocess
import time
from pathlib import Path
from statistics import median

from bench import peers
from bench.common import (
    CHAT_MODELS,
    ENVIRONMENT,
    TACET,
    chat_model,
    framed,
    heading,
    prompt_of,
    row,
    tacet,
)

ROUNDS = 3
WINDOW = 8192  # tacet's default for these models
FLAGS = ["--system", "", "--temp", "0", "--max-tokens", "16"]


def our_first_token(model: Path, prompt: str) -> float:
    started = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [TACET, "run", "--model", model, *FLAGS], env=ENVIRONMENT, **pipes
    ) as process:
        process.stdin.write(prompt.encode())
        process.stdin.close()
        if not process.stdout.read(1):
            raise RuntimeError("tacet gave no answer")
        seconds = time.perf_counter() - started
        process.stdout.read()
    return seconds


def their_first_token(server: peers.Server, name: str, prompt: str) -> float:
    """Ollama's server is already running; only the model is not loaded."""
    request = {"model": name, "prompt": framed(prompt), "raw": True, "keep_alive": 0}
    started = time.perf_counter()
    with server.open("/api/generate", {**request, "options": {"num_predict": 2}}) as reply:
        reply.readline()
        seconds = time.perf_counter() - started
        reply.read()
    time.sleep(0.5)  # It unloads in the background.
    return seconds


def our_overhead(model: Path, prompt: str) -> float:
    """From launch to exit, less the time that the model was computing."""
    started = time.perf_counter()
    report = tacet("run", "--model", model, *FLAGS, prompt=prompt)["report"]
    usage = report["session_profile"]["usage"]
    return time.perf_counter() - started - (usage["prompt_us"] + usage["generation_us"]) / 1e6


def their_launch(model: Path) -> float:
    with peers.llama_server(model, "-c", WINDOW) as server:
        return server.seconds_to_start


def our_peak(model: Path, prompt: str) -> int:
    ram = tacet("run", "--model", model, *FLAGS, prompt=prompt)["report"]["llama_runtime"]["ram"]
    return ram["peak_bytes"] + ram["controller_peak_bytes"]


def their_peak(model: Path) -> int:
    with peers.llama_server(model, "-c", WINDOW) as server:
        server.post("/completion", {"prompt": framed("Hello"), "n_predict": 2})
        return peers.peak_bytes(server.pid)


def versus(samples: list[tuple[float, float]], scale: float) -> list[str]:
    mine, peer = map(median, zip(*samples, strict=True))
    return [f"{mine * scale:.0f}", f"{peer * scale:.0f}", f"{mine / peer:.2f}"]


def run() -> None:
    models = {f"{size}-{quant}": chat_model(size, quant) for size, quant in CHAT_MODELS}
    prompts = [prompt_of(100, number) for number in range(ROUNDS)]
    columns = [
        "Model",
        "First token, ms",
        "Ollama",
        "Ratio",
        "Privacy, ms",
        "llama-server launch",
        "Ratio",
    ]
    heading("A one-shot run:", [*columns, "Peak MiB", "llama-server", "Ratio"])
    with peers.ollama(models) as server:
        for name, model in models.items():
            our_first_token(model, "Hello"), their_first_token(server, name, "Hello")  # page cache
            first = [
                (our_first_token(model, p), their_first_token(server, name, p)) for p in prompts
            ]
            privacy = [(our_overhead(model, p), their_launch(model)) for p in prompts]
            memory = [(our_peak(model, prompt_of(2000, 0)), their_peak(model))]
            row(name, *versus(first, 1000), *versus(privacy, 1000), *versus(memory, 2**-20))
