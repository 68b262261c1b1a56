"""The agent's own costs, in a project of 50,000 files and in a small one."""

import json
import os
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from bench.common import ENVIRONMENT, TACET, chat_model, heading, row

ROUNDS = 3
STEPS = 10
LINES_FOR_A_FILE = 100
PEERS = {"Ready": "cp -a", "A search": "ripgrep"}
POLICY = """version = 1
tools.run_task.allowed_recipes = ["clock"]
recipes.clock.argv = ["date", "+%s.%N"]
task.max_repeated_actions = 100
sandbox.tier = "{tier}"
"""


def pieces() -> Iterator[bytes]:
    """Python's own library, over and over."""
    library = Path(sysconfig.get_path("stdlib"))
    files = [f for f in sorted(library.rglob("*.py")) if "site-packages" not in f.parts]
    while True:
        for file in files:
            lines = file.read_bytes().splitlines(keepends=True)
            for at in range(0, len(lines), LINES_FOR_A_FILE):
                yield b"".join(lines[at : at + LINES_FOR_A_FILE])


def make_project(folder: Path, files: int) -> Path:
    for number, text in zip(range(files - 2), pieces(), strict=False):
        file = folder / f"package{number // 1000}/part{number // 20}/module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text)
    (folder / ".gitignore").write_text("*.pyc\n*.log\n/build/\ndist/\n.cache\n")
    (folder / "main.py").write_text("RARE_COUNTER = 0\n")
    return folder


def events_of(project: Path, actions: list[dict[str, str]], tier: str = "auto") -> list[Any]:
    """Each has `at`: the seconds from the command's launch. The recipe's own is `began`."""
    script, policy = project.parent / "script.jsonl", project.parent / "policy.toml"
    script.write_text("".join(json.dumps(action) + "\n" for action in actions))
    policy.write_text(POLICY.format(tier=tier))
    command = [TACET, "agent", "run", "--workspace", project, "--task", "Measure.", "--json"]
    command += ["--model", f"script:{script}", "--policy", policy, "--retain-for", "1m"]
    command += ["--approve", "clock"] * any(action["type"] == "run_task" for action in actions)
    env = {**ENVIRONMENT, "TACET_HOME": str(project.parent / "state")}
    launched = time.time()
    done = subprocess.run(command, env=env, capture_output=True, check=True)
    events = json.loads(done.stdout)["events"]
    for event in events:
        event["at"] = datetime.fromisoformat(event["time"]).timestamp() - launched
        if event["event"] == "check":
            event["began"] = float(event["detail"]) - launched
    assert all(event.get("ok", True) for event in events)
    return events


def results(project: Path, actions: list[dict[str, str]]) -> list[float]:
    return [event["at"] for event in events_of(project, actions) if event["event"] == "result"]


def each(project: Path, actions: list[dict[str, str]]) -> float:
    times = results(project, [{"type": "read_file", "path": "main.py"}, *actions])
    return (times[-1] - times[0]) / len(actions)


def recipe_start(project: Path, tier: str) -> float:
    events = events_of(project, [{"type": "run_task", "recipe_name": "clock"}] * 3, tier)
    asked = [event["at"] for event in events if event["event"] == "decision"]
    began = [event["began"] for event in events if event["event"] == "check"][1:]
    return statistics.median(b - a for a, b in zip(asked, began, strict=True))


def seconds_for(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def one_round(project: Path) -> dict[str, float]:
    edits = [
        {"type": "replace_text", "path": "main.py", "old": f"= {n}", "new": f"= {n + 1}"}
        for n in range(STEPS)
    ]
    figures = {"cp -a": seconds_for("cp", "-a", project, project.parent / "copy")}
    shutil.rmtree(project.parent / "copy")
    os.sync()
    return figures | {
        "Ready": results(project, [{"type": "read_file", "path": "main.py"}])[0],
        "An edit": each(project, edits),
        "ripgrep": seconds_for("rg", "-nF", "RARE_COUNTER", project),
        "A search": each(project, [{"type": "search_text", "query": "RARE_COUNTER"}] * 3),
        "A recipe's start, bubblewrap": recipe_start(project, "bubblewrap"),
    }


def rewriting(scratch: Path) -> None:
    heading("Rewriting a file, tokens a second", ["Model", "Without lookup", "Guessing", "Ratio"])
    project = scratch / "rewrite"
    project.mkdir()
    source = Path(sysconfig.get_path("stdlib")) / "colorsys.py"
    (project / "colors.py").write_text("".join(source.read_text().splitlines(True)[70:98]))
    for quant in ("Q8_0", "Q4_K_M"):
        command = [TACET, "agent", "run", "--workspace", project, "--json", "--temp", "0"]
        command += ["--model", chat_model("1.7B", quant), "--retain-for", "1m"]
        command += ["--task", "In colors.py, add a docstring to rgb_to_hls."]
        speeds = []
        for flags in (["--no-lookup"], []):
            done = subprocess.run(command + flags, env=ENVIRONMENT, capture_output=True)
            usage = json.loads(done.stdout)["report"]["session_profile"]["usage"]
            speeds.append(usage["output_tokens"] / usage["generation_us"] * 1e6)
        row(f"1.7B {quant}", *(f"{s:.0f}" for s in speeds), f"{speeds[1] / speeds[0]:.1f}")


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        columns = []
        for files in (20, 50_000):
            project = make_project(scratch / str(files) / "project", files)
            rounds = [one_round(project) for _ in range(ROUNDS)]
            columns.append({key: statistics.median(r[key] for r in rounds) for key in rounds[0]})
            columns[-1]["A recipe's start, Landlock"] = recipe_start(project, "landlock")
        names = ["", "20 files, ms", "50,000 files, ms", "Peer", "Peer, ms", "Ratio"]
        heading("The agent's own costs", names)
        small, large = columns
        for key in (key for key in large if key not in PEERS.values()):
            cells = ["", "", ""]
            if peer := PEERS.get(key):
                cells = [peer, f"{large[peer] * 1000:.0f}", f"{large[key] / large[peer]:.2f}"]
            row(key, f"{small[key] * 1000:.1f}", f"{large[key] * 1000:.1f}", *cells)
        rewriting(scratch)
