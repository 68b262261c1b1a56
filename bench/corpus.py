"""Embedding beside Ollama and llama-embedding, and searching 100,000 chunks."""

import json
import random
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from bench import peers
from bench.common import DEPS, EMBEDDERS, ENVIRONMENT, TACET, heading, prose, pull, row, tacet

CHUNKS = 100_000
CHUNKS_IN_FILE = 100
LARGE = "bench-large"  # Embedding it takes minutes, so it is kept between runs.


def our_rate(model: str, texts: list[str]) -> float:
    """The whole command: reading a file for each text, chunking, embedding and storing."""
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate(texts):
            Path(folder, f"{number}.txt").write_text(text)
        started = time.perf_counter()
        added = tacet("corpus", "add", folder, folder, "--embedder", model)
        seconds = time.perf_counter() - started
    tacet("corpus", "cleanup", added["corpus"]["corpus_id"])
    if added["report"]["chunk_count"] != len(texts):
        raise RuntimeError("the texts were not one chunk each")
    return len(texts) / seconds


def ollama_rate(server: peers.Server, name: str, texts: list[str]) -> float:
    server.post("/api/embed", {"model": name, "input": "Loads the model."})
    started = time.perf_counter()
    server.post("/api/embed", {"model": name, "input": texts})
    seconds = time.perf_counter() - started
    server.post("/api/embed", {"model": name, "input": "", "keep_alive": 0})
    return len(texts) / seconds


def llama_rate(model: Path, texts: list[str]) -> float:
    command = [DEPS / "llama/bin/llama-embedding", "-m", model, "-p", "\n".join(texts)]
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return len(texts) / (time.perf_counter() - started)


def embedding() -> None:
    names = {name: name.split("/")[1] for name in EMBEDDERS[:2]}
    models = {short: pull(name) for name, short in names.items()}
    heading(
        "Chunks embedded a second:",
        ["Model", "Words", "tacet", "Ollama", "llama-embedding", "Ratio"],
    )
    with peers.ollama(models) as server:
        for name, path in models.items():
            for words, count in ((25, 1000), (100, 300)):
                texts = [prose(number * 7, words) for number in range(count)]
                samples = [
                    (our_rate(name, texts), ollama_rate(server, name, texts)) for _ in range(3)
                ]
                ours, ollama = map(median, zip(*samples, strict=True))
                llama = llama_rate(path, texts[: count // 10])
                row(
                    name,
                    words,
                    f"{ours:.0f}",
                    f"{ollama:.0f}",
                    f"{llama:.0f}",
                    f"{ours / max(ollama, llama):.1f}x",
                )


def made_up(chance: random.Random, common: list[str], count: int) -> str:
    """English words at their real frequencies, and one in twenty from 200,000 rare ones."""
    return " ".join(
        word if chance.random() > 0.05 else f"item{int(200_000 ** chance.random())}"
        for word in chance.choices(common, k=count)
    )


def make_large(common: list[str]) -> None:
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(CHUNKS // CHUNKS_IN_FILE):
            sections = (
                f"# Part {n}\n\n{made_up(chance, common, 80)}\n" for n in range(CHUNKS_IN_FILE)
            )
            Path(folder, f"{number}.md").write_text("\n".join(sections))
        tacet("corpus", "add", LARGE, folder, "--embedder", EMBEDDERS[0])


def ask(queries: list[str]) -> tuple[list[float], int]:
    """Seconds to each reply, the first from the launch; and peak bytes, with the embedder's."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    times, started = [], time.perf_counter()
    with subprocess.Popen(
        [TACET, "corpus", "query", LARGE, "--json"], env=ENVIRONMENT, bufsize=1, text=True, **pipes
    ) as process:
        for query in queries:
            process.stdin.write(query + "\n")
            if not json.loads(process.stdout.readline())["results"]:
                raise RuntimeError("a query found nothing")
            times.append(time.perf_counter() - started)
            started = time.perf_counter()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        engines = [
            pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "tacet-engine\n"
        ]
        return times, sum(peers.peak_bytes(pid) for pid in (process.pid, *engines))


def searching() -> None:
    common = [word for word in prose(0, 6000).split() if word.isalpha()]
    if not any(corpus["name"] == LARGE for corpus in tacet("corpus", "list")["corpora"]):
        make_large(common)
    report = tacet("corpus", "report", LARGE)
    chance = random.Random(2)
    runs = [ask([made_up(chance, common, 12) for _ in range(100)]) for _ in range(3)]
    warm = [seconds for times, _ in runs for seconds in times[1:]]
    peak = max(peak for _, peak in runs)
    heading(
        "A large corpus:",
        [
            "Chunks",
            "Stored, MiB",
            "Launch to first reply, ms",
            "Warm query, ms",
            "99th percentile",
            "Peak memory / stored",
        ],
    )
    row(
        report["chunk_count"],
        report["size_bytes"] >> 20,
        f"{median(times[0] for times, _ in runs) * 1000:.0f}",
        f"{median(warm) * 1000:.1f}",
        f"{quantiles(warm, n=100)[-1] * 1000:.1f}",
        f"{peak / report['size_bytes']:.2f}",
    )


def run() -> None:
    embedding()
    searching()
