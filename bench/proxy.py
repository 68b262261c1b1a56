"""The proxy, recording, beside nginx and two gateways. wrk is the client, and nginx the upstream.

BENCH_PEERS=nginx,Portkey and BENCH_SIZES="1 KB" choose a part.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from bench.common import DEPS, TACET, heading, row
from bench.peers import LOOPBACK, Server, free_port, peak_bytes, serving

SIZES = {"1 KB": 1000, "100 KB": 100_000, "2 MB": 2_000_000}
CONNECTIONS, SECONDS, ROUNDS, VARIANTS = 16, 2, 3, 4
PAUSE_MS = 20  # between calls; a model takes far longer
PATH = "/v1/chat/completions"
REPLY = {
    **{"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "gpt-4o"},
    "choices": [
        {"index": 0, "message": {"role": "assistant", "content": "Yes."}, "finish_reason": "stop"}
    ],
    "usage": {"prompt_tokens": 250, "completion_tokens": 2, "total_tokens": 252},
}
NGINX = """daemon off; pid {folder}/{port}.pid; error_log stderr; worker_processes {workers};
events {{}}
http {{
    access_log off; client_max_body_size 0; client_body_buffer_size 4m;
    keepalive_requests 100000000;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    upstream mock {{ server 127.0.0.1:{mock}; keepalive 64; keepalive_requests 100000000; }}
    server {{ listen 127.0.0.1:{port} reuseport; location / {{ {location} }} }}
}}"""
ECHO = "load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;"
ANSWERING = f"default_type application/json; echo_read_request_body; echo '{json.dumps(REPLY)}';"
FORWARDING = """proxy_pass http://mock; proxy_http_version 1.1; proxy_set_header Connection "";
    proxy_buffering off; proxy_request_buffering off;"""
SCRIPT = """local requests, turn = {{}}, 0
function init()
  for i = 1, {variants} do
    local body = io.open("{folder}/body" .. i):read("*a")
    requests[i] = wrk.format("POST", nil, {{
      ["Content-Type"] = "application/json", Authorization = "Bearer sk-bench",
      ["x-portkey-provider"] = "openai", ["x-portkey-custom-host"] = "{mock}/v1"}}, body)
  end
end
function request() turn = turn % #requests + 1; return requests[turn] end
if os.getenv("PAUSES") then function delay() return {pause} end end
function done(s, latency)
  local e = s.errors
  print("RESULT", s.requests, s.duration, latency:percentile(50), e.read + e.write + e.status)
end"""
# Portkey has no setting for its address, and would listen on all of them.
LOOPBACK_ONLY = """const { Server } = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port, _, done) {
  return listen.call(this, port, "127.0.0.1", done);
};"""


def conversation(size: int, variant: int) -> bytes:
    """About `size` bytes, in messages of up to 2 KB. Variants differ in the last one."""
    words = " ".join(topics.values()).split()
    messages, at, each = [], 0, min(2000, size // 4)
    while len(messages) < size // each - 1:
        text = " ".join(words[at % (len(words) - 400) :][:400])
        role = "system" if not messages else "user" if len(messages) % 2 else "assistant"
        messages.append({"role": role, "content": f"{len(messages)}. {text}"[: each - 50]})
        at += 331
    last = f"Question {variant}: " + " ".join(words[-1000 * variant :][:400])
    messages.append({"role": "user", "content": last[: each - 50]})
    return json.dumps({"model": "gpt-4o", "messages": messages}, ensure_ascii=False).encode()


def nginx(folder: Path, location: str, mock: int = 1) -> contextlib.AbstractContextManager[Server]:
    port, workers = free_port(), 1 if location is ANSWERING else "auto"
    text = NGINX.format(folder=folder, port=port, mock=mock, workers=workers, location=location)
    (folder / f"{port}.conf").write_text(ECHO + text)
    return serving(["/usr/sbin/nginx", "-e", "stderr", "-c", folder / f"{port}.conf"], port, "/")


def tacet(
    folder: Path, mock: Server, api_port: int = 0
) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    command = [TACET, "proxy", "--port", port, "--api-port", api_port, "--upstream", mock.url]
    return serving(command, port, "/", {**os.environ, "TACET_HOME": str(folder / "home")})


def portkey(folder: Path, _: Server) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    (folder / "loopback.cjs").write_text(LOOPBACK_ONLY)
    program = DEPS / "node/node_modules/@portkey-ai/gateway/build/start-server.js"
    command = ["node", "-r", folder / "loopback.cjs", program, f"--port={port}", "--headless"]
    return serving(command, port, "/", {"PATH": os.environ["PATH"], "NODE_ENV": "production"})


def litellm(folder: Path, mock: Server) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    model = {"model": "openai/gpt-4o", "api_base": f"{mock.url}/v1", "api_key": "sk-bench"}
    config = {"model_list": [{"model_name": "gpt-4o", "litellm_params": model}]}
    (folder / "litellm.yaml").write_text(json.dumps(config))
    command = [DEPS / "litellm/bin/litellm", "--config", folder / "litellm.yaml"]
    command += ["--host", "127.0.0.1", "--port", port]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LITELLM_LOG": "ERROR"}
    env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": "sk-bench"}
    return serving(command, port, "/health/liveliness", env)


PROXIES: dict[str, Callable[[Path, Server], contextlib.AbstractContextManager[Server]]] = {
    "tacet": tacet,
    "nginx": lambda folder, mock: nginx(folder, FORWARDING, int(mock.url.rpartition(":")[2])),
    "Portkey": portkey,
    "LiteLLM": litellm,
}


@dataclass
class Load:
    requests: int
    per_second: float
    median_ms: float


def load(
    folder: Path, server: Server, connections: int, seconds: int, pauses: bool = False
) -> Load:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "60"]
    command += ["-s", str(folder / "script.lua"), server.url + PATH]
    env = {**os.environ, "PAUSES": "1"} if pauses else None
    said = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    requests, took, median, errors = map(int, re.findall(r"\d+", said.split("RESULT")[1]))
    if not errors and requests < 5 and seconds < 16:
        return load(folder, server, connections, 2 * seconds, pauses)
    if errors or not requests:
        raise RuntimeError(f"{errors} of {requests} requests failed")
    return Load(requests, requests * 1e6 / took, median / 1000)


def family(pid: int) -> Iterator[int]:
    """Less tacet's keepers, whose memory is the proxy's own."""
    yield pid
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            if Path(f"/proc/{child}/comm").read_text() != "tacet-keeper\n":
                yield from family(child)


def settle(server: Server) -> None:
    """Waits while it works off the requests that wrk has left behind."""
    before = None
    while before != (now := Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]):
        before = now
        time.sleep(0.05)


def check_ledger(folder: Path, answered: int) -> str:
    env = {**os.environ, "TACET_HOME": str(folder / "home")}
    subprocess.run([TACET, "log", "verify", "--strict"], env=env, check=True, capture_output=True)
    counts = dict.fromkeys((b'"type":"snapshot"', b'"type":"observation"', b'"status":"ok"'), 0)
    with (folder / "home/ledger/records.jsonl").open("rb") as lines:
        for line in lines:
            for mark in counts:
                counts[mark] += mark in line
    snapshots, observations, succeeded = counts.values()
    if snapshots != observations or succeeded < answered:
        raise RuntimeError(f"{answered} calls were answered, and the ledger has {counts}")
    return f"{answered:,} of {answered:,}"


@dataclass
class Result:
    per_second: float
    added_ms: list[float]  # with no pause between calls, and with one
    megabytes: float
    answered: int


def measure(folder: Path, mock: Server, names: list[str]) -> dict[str, Result]:
    """The proxies take turns, so that the machine's other load falls on them all."""
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(PROXIES[name](folder, mock)) for name in names}
        warm = {name: load(folder, server, 2, 1).requests for name, server in servers.items()}
        runs = {name: ([], [], []) for name in ("direct", *names)}
        for _ in range(ROUNDS):
            for name, server in {"direct": mock, **servers}.items():
                for pauses in (False, True):
                    runs[name][pauses].append(load(folder, server, 1, 1, pauses))
                if server is not mock:
                    runs[name][2].append(load(folder, server, CONNECTIONS, SECONDS))
                    settle(server)

        def latency(name: str, pauses: bool) -> float:
            return statistics.median(run.median_ms for run in runs[name][pauses])

        return {
            name: Result(
                statistics.median(run.per_second for run in runs[name][2]),
                [latency(name, pauses) - latency("direct", pauses) for pauses in (False, True)],
                sum(map(peak_bytes, family(server.pid))) / 1e6,
                warm[name] + sum(run.requests for kind in runs[name] for run in kind),
            )
            for name, server in servers.items()
        }


def compare(size: str, names: list[str]) -> tuple[dict[str, Result], str]:
    with tempfile.TemporaryDirectory(dir=DEPS.parent / "build") as scratch:
        folder = Path(scratch)
        with nginx(folder, ANSWERING) as mock:
            for variant in range(1, VARIANTS + 1):
                (folder / f"body{variant}").write_bytes(conversation(SIZES[size], variant))
            script = SCRIPT.format(folder=folder, variants=VARIANTS, mock=mock.url, pause=PAUSE_MS)
            (folder / "script.lua").write_text(script)
            results = measure(folder, mock, names)
        return results, check_ledger(folder, results["tacet"].answered)


def long_conversation(turns: int = 1000) -> None:
    with tempfile.TemporaryDirectory(dir=DEPS.parent / "build") as scratch:
        folder, api_port = Path(scratch), free_port()
        body = json.loads(conversation(2000 * 2 * turns, 1))
        messages = [{**m, "content": m["content"][:200]} for m in body["messages"]]
        with nginx(folder, ANSWERING) as mock, tacet(folder, mock, api_port) as proxy:
            for turn in range(1, turns + 1):
                proxy.post(PATH, {**body, "messages": messages[: 2 * turn]})

            def get(path: str) -> tuple[Any, str]:
                started = time.perf_counter()
                with LOOPBACK.open(f"http://127.0.0.1:{api_port}/api/{path}") as reply:
                    text = reply.read()
                took = time.perf_counter() - started
                return json.loads(text), f"{took * 1000:.0f} ms"

            listed, listing = get("context/sessions")
            (session,) = (entry["session"] for entry in listed["sessions"])
            size = (folder / "home/ledger/records.jsonl").stat().st_size
            columns = ("Ledger", "Sessions", "Its calls", "Its last call", "Verify")
            heading(f"The API, on a conversation of {turns:,} turns", columns)
            paths = (
                f"sessions/{session}/context/snapshots",
                f"context/calls/{session}",
                "context/verify",
            )
            row(f"{size / 1e6:.1f} MB", listing, *(get(path)[1] for path in paths))


def run() -> None:
    peers = os.environ.get("BENCH_PEERS", "nginx,Portkey,LiteLLM").split(",")
    sizes = os.environ.get("BENCH_SIZES", ",".join(SIZES)).split(",")
    heading(
        "Each proxy",
        ("Request", "Proxy", "Requests a second", "Added ms", "With pauses", "Peak MB"),
    )
    ratios = []
    for size in sizes:
        results, recorded = compare(size, ["tacet", *peers])
        for name, r in results.items():
            row(
                size,
                name,
                f"{r.per_second:,.0f}",
                *(f"{ms:.3f}" for ms in r.added_ms),
                f"{r.megabytes:.0f}",
            )
        ours, plain = results.pop("tacet"), results.pop("nginx", None)
        best = max(results.values(), key=lambda r: r.per_second, default=None)
        ratios.append(
            (
                size,
                best and f"{ours.per_second / best.per_second:.1f}x",
                best and f"1/{best.megabytes / ours.megabytes:.1f}",
                *(plain and f"{ours.added_ms[i] / plain.added_ms[i]:.1f}x" for i in (0, 1)),
                recorded,
            )
        )
    columns = ("Throughput / the best gateway's", "Memory / its", "Added latency / nginx's")
    heading("tacet against them", ("Request", *columns, "With pauses", "Calls in the ledger"))
    for cells in ratios:
        row(*cells)
    long_conversation()
