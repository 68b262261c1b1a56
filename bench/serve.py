"""`tacet serve` beside llama-server: first token, cost of privacy, and health under load."""

import contextlib
import http.client
import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles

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
from bench.startup import WINDOW, their_launch, versus

ROUNDS = 5
PROMPT_TOKENS = (25, 100)
HEALTH_CHECKS = 500
GREEDY = {"system": "", "temperature": 0}


@contextlib.contextmanager
def our_server() -> Iterator[peers.Server]:
    port = peers.free_port()
    with peers.serving(
        [TACET, "serve", "--port", port], port, "/api/health", ENVIRONMENT
    ) as server:
        yield server


def await_spare(server: peers.Server) -> None:
    """Until the server's children have stopped using the processor."""
    listing = Path(f"/proc/{server.pid}/task/{server.pid}/children")
    before = None
    while True:
        time.sleep(0.25)
        used = [Path(f"/proc/{pid}/schedstat").read_text() for pid in listing.read_text().split()]
        if used == before:
            return
        before = used


def our_run(server: peers.Server, model: str, prompt: str) -> tuple[float, float]:
    """The time to the first token, and all the time that the model was not computing."""
    await_spare(server)
    request = {"model_id": model, "prompt": prompt, "max_tokens": 16, **GREEDY}
    started, first = time.perf_counter(), None
    with server.open("/api/run/stream", request) as reply:
        for event in (json.loads(line[6:]) for line in reply if line.strip()):
            seconds = time.perf_counter() - started
            if event["type"] == "model":
                first = first or seconds
            if event["type"] == "report":
                report = json.loads(event["text"])
    if report["verdict"] != "verified":
        raise RuntimeError(report["verdict_reasons"])
    usage = report["session_profile"]["usage"]
    return first, seconds - (usage["prompt_us"] + usage["generation_us"]) / 1e6


def their_first_token(server: peers.Server, prompt: str) -> float:
    request = {"prompt": framed(prompt), "n_predict": 2, "temperature": 0, "cache_prompt": False}
    started = time.perf_counter()
    with server.open("/completion", {**request, "stream": True}) as reply:
        reply.readline()
        seconds = time.perf_counter() - started
        reply.read()
    return seconds


def health_time(server: peers.Server) -> float:
    """On a new connection, whose user the server must first look up."""
    time.sleep(0.005)
    started = time.perf_counter()
    with contextlib.closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as link:
        link.request("GET", "/api/health")
        link.getresponse().read()
    return time.perf_counter() - started


def health_times(server: peers.Server, model: str) -> list[float]:
    """Only those that were taken between the first and the last token of an answer."""
    request = {"model_id": model, "prompt": prompt_of(25, 0), "max_tokens": 100, **GREEDY}
    times = []
    while len(times) < HEALTH_CHECKS:
        with server.open("/api/run/stream", request) as reply, ThreadPoolExecutor(1) as reader:
            next(line for line in reply if b'"type":"model"' in line)
            last = reader.submit(next, (line for line in reply if b'"type":"audit"' in line))
            while not last.done():
                times.append(health_time(server))
    return times


def compare(ours: peers.Server, path: Path) -> list[str]:
    model = next(m["id"] for m in tacet("model", "list")["models"] if m["model_path"] == str(path))
    cells, overheads = [], []
    with peers.llama_server(path, "-c", WINDOW) as theirs:
        our_run(ours, model, "Hello"), their_first_token(theirs, "Hello")  # warm, and a spare
        for tokens in PROMPT_TOKENS:
            pairs = []
            for prompt in (prompt_of(tokens, number) for number in range(ROUNDS)):
                first, overhead = our_run(ours, model, prompt)
                await_spare(ours)
                pairs.append((first, their_first_token(theirs, prompt)))
                overheads.append(overhead)
            cells += versus(pairs, 1000)
    cells += versus([(median(overheads), their_launch(path)) for _ in range(3)], 1000)
    times = health_times(ours, model)
    return [*cells, f"{median(times) * 1000:.2f}", f"{quantiles(times, n=100)[-1] * 1000:.2f}"]


def run() -> None:
    columns = ["Model"]
    for tokens in PROMPT_TOKENS:
        columns += [f"First token of {tokens}, ms", "Warm llama-server", "Ratio"]
    columns += ["Outside inference, ms", "llama-server launch", "Ratio", "Health, median ms", "99%"]
    heading("A fresh private session, with the spare engine ready:", columns)
    with our_server() as ours:
        for size, quant in CHAT_MODELS:
            row(f"{size}-{quant}", *compare(ours, chat_model(size, quant)))
