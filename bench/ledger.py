"""How fast the ledger verifies, and what it costs to use as it grows. It needs 2 GB of disk."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from bench.common import ROOT, TACET, heading, row
from tests import ledger_growth, toy_model

DRIVER = ROOT / "build/tests/ledger_append"
SMALL, MEDIUM, LARGE = 1000, 100_000, 1_000_000
APPENDS = 100


def seconds(home: Path, *command: object, given: str = "") -> float:
    started = time.perf_counter()
    subprocess.run(
        list(map(str, command)),
        input=given.encode(),
        env={**os.environ, "TACET_HOME": str(home)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - started


def peak_mib(home: Path, *command: object) -> str:
    """A child of this process would inherit its peak, so time(1) starts the command."""
    seconds(home, "time", "-f", "%M", "-o", home / "peak", *command)
    return f"{int((home / 'peak').read_text()) / 1024:.0f}"


def records_of(home: Path) -> Path:
    return home / "ledger/records.jsonl"


def sample(home: Path, model: Path, chats: bool) -> list[bytes]:
    """Real lines: a question, and with `chats` a chat of ten turns and a kept one of four."""
    seconds(home, TACET, "run", "--model", model, given="A question")
    for turns, flags in [(10, []), (4, ["--mode", "standard", "--persistent"])] if chats else []:
        said = "".join(f"This is message number {turn} of a chat\n" for turn in range(turns))
        seconds(home, TACET, "chat", "--model", model, "--system", "Be brief", *flags, given=said)
    return records_of(home).read_bytes().splitlines()


def medians(rounds: int, *timings: Callable[[], float]) -> list[float]:
    """They take turns, so that a busy spell falls on all of them."""
    samples = [[timing() for timing in timings] for _ in range(rounds)]
    return list(map(median, zip(*samples, strict=True)))


def verifying(name: str, home: Path, count: int) -> None:
    verify = [TACET, "log", "verify", "--strict"]
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0)), *verify]
    python = [sys.executable, ROOT / "tests/verifiers/verify.py", records_of(home)]
    commands = [verify, one_core, python] if count <= MEDIUM else [verify, one_core]
    ours, alone, *theirs = medians(3, *(partial(seconds, home, *c) for c in commands))
    size = records_of(home).stat().st_size
    rates = [f"{count / ours:,.0f}", f"{size / ours / 1e6:,.0f}", f"{count / alone:,.0f}"]
    versus = [f"{count / theirs[0]:,.0f}", f"{theirs[0] / ours:.1f}"] if theirs else ["", ""]
    row(name, f"{count:,}", size // count, *rates, peak_mib(home, *verify), *versus)


def costs(small: Path, large: Path, model: Path) -> None:
    entry = json.dumps({"type": "session_event", "record": {"operation": "benchmark"}}) + "\n"
    work = {
        "An append, synced": lambda home: seconds(home, DRIVER, given=entry * APPENDS) / APPENDS,
        "A process that appends and signs": lambda home: seconds(home, DRIVER, given=entry),
        "`session list`": lambda home: seconds(home, TACET, "session", "list"),
        "`run`, tiny model": lambda home: seconds(home, TACET, "run", "--model", model, given="Hi"),
        "`log prove 500`": lambda home: seconds(home, TACET, "log", "prove", 500),
    }
    heading("Milliseconds, by the size of the ledger:", ["", f"{SMALL:,}", f"{LARGE:,}", "Ratio"])
    for name, timing in reversed(work.items()):
        few, many = medians(11, partial(timing, small), partial(timing, large))
        row(name, f"{few * 1000:.2f}", f"{many * 1000:.2f}", f"{many / few:.2f}")


def listings(medium: Path, large: Path) -> None:
    heading("Seconds to list everything:", ["", f"{MEDIUM:,}", f"{LARGE:,}"])
    for words in ("log show", "context list", "context list --json", "context show"):
        row(f"`{words}`", *(f"{seconds(h, TACET, *words.split()):.2f}" for h in (medium, large)))


def run() -> None:
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as temporary:
        folder = Path(temporary)
        model = toy_model.write(folder / "toy.gguf")
        mixed, one_shot = (sample(folder / f"{chats}", model, chats) for chats in (True, False))
        plans = [("Mixed", mixed, count) for count in (SMALL, MEDIUM, LARGE)]
        plans.append(("Only `run`", one_shot, MEDIUM))
        homes = [folder / str(number) for number in range(len(plans))]
        for home, (_, lines, count) in zip(homes, plans, strict=True):
            ledger_growth.grow(DRIVER, home, lines, count)
        columns = ["Sessions", "Records", "Bytes each", "Records/s", "MB/s", "On one core"]
        heading("`log verify`:", [*columns, "Peak MiB", "Python, records/s", "Ratio"])
        for home, (name, _, count) in list(zip(homes, plans, strict=True))[1:]:
            verifying(name, home, count)
        costs(homes[0], homes[2], model)
        listings(homes[1], homes[2])
