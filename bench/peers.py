"""Ollama and llama-server, on loopback ports of their own."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.common import DEPS

LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Server:
    url: str
    pid: int
    seconds_to_start: float

    def open(self, path: str, body: dict[str, Any]) -> Any:  # noqa: ANN401
        headers = {"Content-Type": "application/json"}
        return LOOPBACK.open(
            urllib.request.Request(self.url + path, json.dumps(body).encode(), headers)
        )

    def post(self, path: str, body: dict[str, Any]) -> Any:  # noqa: ANN401
        with self.open(path, body) as reply:
            return json.load(reply)


def peak_bytes(pid: int | str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(
    command: list[Any], port: int, health: str, env: dict[str, str] | None = None
) -> Iterator[Server]:
    url = f"http://127.0.0.1:{port}"
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=env, **quiet) as process:
        try:
            while True:
                if process.poll() is not None or time.perf_counter() - started > 120:
                    raise RuntimeError(f"{command[0]} did not start")
                with contextlib.suppress(OSError), LOOPBACK.open(url + health):
                    break
                time.sleep(0.005)
            yield Server(url, process.pid, time.perf_counter() - started)
        finally:
            process.terminate()


def llama_server(model: Path, *flags: object) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    return serving(
        [DEPS / "llama/bin/llama-server", "-m", model, "--port", port, *flags], port, "/health"
    )


@contextlib.contextmanager
def ollama(models: dict[str, Path], avx2_only: bool = False) -> Iterator[Server]:
    """Ollama with its defaults, serving the same GGUF files under the given names."""
    with tempfile.TemporaryDirectory() as scratch:
        prefix = DEPS / "ollama"
        if avx2_only:  # It loads the best of the builds that lie beside it.
            newer = shutil.ignore_patterns("*skylakex*", "*icelake*", "*alderlake*")
            prefix = shutil.copytree(prefix, Path(scratch) / "ollama", symlinks=True, ignore=newer)
        port = free_port()
        env = {**os.environ, "HOME": scratch, "OLLAMA_HOST": f"127.0.0.1:{port}"}
        env |= {"OLLAMA_MODELS": str(DEPS / "bench-ollama"), "OLLAMA_NO_CLOUD": "1"}
        with serving([prefix / "bin/ollama", "serve"], port, "/api/version", env) as server:
            for name, path in models.items():
                made = DEPS / "bench-ollama" / f"{name}.modelfile"
                recipe = f"# {path.stat().st_mtime_ns}\nFROM {path}\n"
                if not made.exists() or made.read_text() != recipe:
                    (Path(scratch) / "Modelfile").write_text(recipe)
                    command = [prefix / "bin/ollama", "create", name]
                    subprocess.run(command, cwd=scratch, env=env, check=True, capture_output=True)
                    made.write_text(recipe)
            yield server
