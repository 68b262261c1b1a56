"""HumanEvalFix, a minute for each task: tacet's agent beside Aider on Ollama, with one model file.

TACET_TEST_DATA must be set. SAMPLE=START:STEP takes some of the tasks, and WHO=tacet or WHO=aider
one of the two.
"""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import peers
from bench.common import DEPS, ENVIRONMENT, TACET, chat_model, heading, row

SECONDS = 60
Solver = Callable[[Path, str], None]


def write_project(task: dict[str, Any], folder: Path) -> None:
    (folder / "solution.py").write_text(task["prompt"] + task["buggy_solution"])
    write_test(task, folder)


def write_test(task: dict[str, Any], folder: Path) -> None:
    (folder / "test_solution.py").write_text(f"from solution import *\n{task['test']}\n")


def passes(task: dict[str, Any], folder: Path) -> bool:
    """With the test as it was, whatever was done to it."""
    write_test(task, folder)
    with contextlib.suppress(subprocess.TimeoutExpired):
        command = [sys.executable, "-B", "test_solution.py"]
        return not subprocess.run(command, cwd=folder, capture_output=True, timeout=10).returncode
    return False


def within_time(command: list[Any], folder: Path, env: dict[str, str]) -> None:
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **quiet) as process:
        try:
            process.wait(SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)


def with_tacet(model: Path) -> Solver:
    def solve(folder: Path, request: str) -> None:
        patch = folder.parent / "fix.patch"
        command = [TACET, "agent", "run", "--model", model, "--task", request, "--approve", "test"]
        within_time([*command, "--output", patch, "--retain-for", "1h"], folder, ENVIRONMENT)
        if patch.exists():
            subprocess.run(["git", "apply", patch], cwd=folder, check=True)

    return solve


def with_aider(server: peers.Server) -> Solver:
    def solve(folder: Path, request: str) -> None:
        env = {**os.environ, "HOME": str(folder.parent), "OLLAMA_API_BASE": server.url}
        env["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        # With its own list of models at hand, it fetches none.
        known = folder.parent / ".aider/caches/model_prices_and_context_window.json"
        known.parent.mkdir(parents=True)
        known.write_text(json.dumps({"ollama_chat/repair": {"max_input_tokens": 8192}}))
        flags = (
            "--no-git --yes-always --no-check-update --analytics-disable --no-show-model-warnings"
        )
        flags += " --no-show-release-notes --no-detect-urls --auto-test --read test_solution.py"
        command = [DEPS / "aider/bin/aider", "--model", "ollama_chat/repair", *flags.split()]
        command += ["--test-cmd", f"timeout 5 {sys.executable} -B test_solution.py"]
        within_time([*command, "--message", request, "solution.py"], folder, env)

    return solve


def measure(name: str, solve: Solver, tasks: list[dict[str, Any]]) -> None:
    times = []
    for task in tasks:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "project"
            folder.mkdir()
            write_project(task, folder)
            started = time.perf_counter()
            solve(folder, f"Fix the bug in {task['entry_point']}, so that the tests pass.")
            seconds = time.perf_counter() - started
            times += [seconds] if (solved := passes(task, folder)) else []
            print(name, task["task_id"], solved, f"{seconds:.1f} s", file=sys.stderr)
    median = f"{statistics.median(times):.1f} s" if times else "-"
    row(name, len(tasks), len(times), f"{len(times) / len(tasks):.0%}", median)


def run() -> None:
    if "TACET_TEST_DATA" not in os.environ:
        print("Skipped: TACET_TEST_DATA is not set.")
        return
    lines = (Path(os.environ["TACET_TEST_DATA"]) / "humanevalfix/tasks.jsonl").read_text()
    start, step = map(int, os.environ.get("SAMPLE", "0:1").split(":"))
    tasks = [json.loads(line) for line in lines.splitlines()[start::step]]
    model = chat_model("1.7B", "Q8_0")
    heading(
        "Bugs fixed within a minute", ["Agent", "Tasks", "Solved", "Share", "Median time to solve"]
    )
    if os.environ.get("WHO") != "aider":
        measure("tacet", with_tacet(model), tasks)
    if os.environ.get("WHO") != "tacet":
        with peers.ollama({"repair": model}) as server:
            server.post("/api/generate", {"model": "repair", "keep_alive": -1})
            measure("Aider", with_aider(server), tasks)
