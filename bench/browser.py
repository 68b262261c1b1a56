"""The browser UI beside llama-server's: first load, first token, and frames in long lists."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import Browser, Page, sync_playwright

from bench import peers
from bench.common import CHAT_MODELS, ROOT, TACET, chat_model, heading, row
from bench.serve import await_spare
from tests import ledger_growth, toy_model

ROUNDS = 5
TURNS, ROWS, FRAMES = 1000, 10_000, 240
PROMPT = "Write a fairy tale about a lighthouse."

# Each of these gives milliseconds, by the page's own clock.
WATCH_FOR_BOX = """window.usable = new Promise(done => {
    const look = () => document.querySelector("textarea")
        ? requestAnimationFrame(() => done(performance.now())) : requestAnimationFrame(look);
    look();
})"""
WATCH_FOR_WORD = """word => { window.shown = new Promise(done =>
    addEventListener("keydown", ({ timeStamp }) => {
        const look = () => document.querySelector("main").textContent.includes(word)
            ? done(performance.now() - timeStamp) : requestAnimationFrame(look);
        look();
    }, { once: true, capture: true })) }"""
EACH_FRAME = """async (element, frames) => {
    const times = [await new Promise(requestAnimationFrame)];
    for (let i = 0; i < frames; i++) {
        %s;
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, i) => time - times[i]);
}"""
SCROLL = EACH_FRAME % "element.scrollTop += 100"
JUMP = EACH_FRAME % "element.scrollTop = element.scrollHeight * i / frames"
SLIDE = (
    EACH_FRAME
    % """
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(element, 4 * i);
    element.dispatchEvent(new Event("input", { bubbles: true }))"""
)
WATCH = EACH_FRAME % ""


def command(home: Path, *args: object, given: str = "") -> None:
    environment = {**os.environ, "TACET_HOME": str(home)}
    arguments = [TACET, *map(str, args)]
    subprocess.run(
        arguments, input=given.encode(), env=environment, capture_output=True, check=True
    )


@contextlib.contextmanager
def our_server(home: Path, model: Path, settings: str = "") -> Iterator[peers.Server]:
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f'model_path = "{model}"\ntemperature = 0.0\n{settings}')
    port = peers.free_port()
    environment = {**os.environ, "TACET_HOME": str(home)}
    with peers.serving([TACET, "serve", "--port", port], port, "/", environment) as server:
        yield server


@contextlib.contextmanager
def fresh_page(browser: Browser, url: str) -> Iterator[Page]:
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.add_init_script(WATCH_FOR_BOX)
        page.goto(url, wait_until="networkidle")
        yield page


def kilobytes(page: Page) -> float:
    sizes = page.evaluate("performance.getEntries().map(entry => entry.transferSize ?? 0)")
    return sum(sizes) / 1000


def first_word(server: peers.Server) -> tuple[str, float]:
    """Through the API, with no page."""
    await_spare(server)
    body = {"messages": [{"role": "user", "content": PROMPT}], "stream": True, "max_tokens": 1}
    started = time.perf_counter()
    with server.open("/v1/chat/completions", body) as reply:
        deltas = (json.loads(line[6:])["choices"][0]["delta"] for line in reply if line.strip())
        word = next(delta["content"] for delta in deltas if delta.get("content"))
        seconds = time.perf_counter() - started
        reply.read()
    return word, seconds * 1000


def visit(browser: Browser, server: peers.Server) -> list[float]:
    word, direct = first_word(server)
    with fresh_page(browser, server.url) as page:
        usable, loaded = page.evaluate("usable"), kilobytes(page)
        page.locator("textarea").fill(PROMPT)
        await_spare(server)
        page.evaluate(WATCH_FOR_WORD, word)
        page.keyboard.press("Enter")
        shown, then = page.evaluate("shown"), kilobytes(page)
        page.goto("about:blank")
    time.sleep(1)
    return [loaded, then, usable, direct, shown]


def compare(browser: Browser, folder: Path) -> None:
    model = chat_model(*CHAT_MODELS[0])
    flags = ("--temp", 0, "-n", 16, "--no-cache-prompt", "--cache-ram", 0)
    with (
        our_server(folder / "real", model, "max_tokens = 16") as ours,
        peers.llama_server(model, *flags) as theirs,
    ):
        visits = [(visit(browser, ours), visit(browser, theirs)) for _ in range(ROUNDS)]
    names = [
        "First load, KB sent",
        "With the first answer, KB sent",
        "Message box drawn, ms",
        "First token through the API, ms",
        "Enter to first token on the page, ms",
    ]
    heading(
        f"A new browser context; the median of {ROUNDS}", ["", "tacet", "llama-server", "Ratio"]
    )
    for i, name in enumerate(names):
        mine, other = (median(pair[side][i] for pair in visits) for side in (0, 1))
        row(name, f"{mine:,.0f}", f"{other:,.0f}", f"{mine / other:.2f}")


def frames(page: Page, name: str, view: str, selector: str, script: str, *clicks: str) -> None:
    started = time.perf_counter()
    page.get_by_role("link", name=view).click()
    for button in clicks:
        page.get_by_role("button", name=button, exact=True).click()
    element = page.locator(selector).first
    element.scroll_into_view_if_needed()
    opened = (time.perf_counter() - started) * 1000
    times = element.evaluate(script, FRAMES)
    figures = (median(times), quantiles(times, n=20)[-1], max(times))
    row(name, f"{opened:.0f}", *(f"{ms:.1f}" for ms in figures))
    page.get_by_role("link", name="Models").click()


def run_task(home: Path) -> None:
    workspace = home.with_name("project")
    workspace.mkdir()
    actions = [{"type": "search_text", "query": f"word{i}", "path": "."} for i in range(TURNS - 1)]
    actions.append({"type": "complete", "summary": "Looked"})
    (workspace / "notes.txt").write_text("word\n")
    (home / "script").write_text("".join(f"{json.dumps(action)}\n" for action in actions))
    (home / "long.toml").write_text(
        f"version = 1\n[task]\nmax_turns = {TURNS}\nmax_tool_calls = {TURNS}\n"
        '[tools.search_text]\ndecision = "allow"\n'
    )
    task = ("--workspace", workspace, "--task", "Look", "--model", f"script:{home}/script")
    command(home, "agent", "inspect", *task, "--policy", home / "long.toml")


def long_lists(browser: Browser, folder: Path) -> None:
    toy = toy_model.write(folder / "toy.gguf", window=1 << 17)
    endless = toy_model.write(
        folder / "endless.gguf", ("A **line**", " of text.\n\n"), forever=True, window=1 << 17
    )
    chat, task, ledger = (folder / name for name in ("chat", "task", "ledger"))
    lines = "".join(f"Question {i}\n" for i in range(TURNS))
    kept = ("--mode", "standard", "--persistent")
    command(chat, "chat", "--model", toy, "--ctx", 4096, *kept, given=lines)
    task.mkdir()
    run_task(task)
    command(folder / "seed", "run", "--model", toy, given="A question")
    seed = (folder / "seed/ledger/records.jsonl").read_text().splitlines()
    ledger_growth.grow(ROOT / "build/tests/ledger_append", ledger, seed, ROWS)

    columns = ["Work in each frame", "Opens in, ms", "Median frame, ms", "95th percentile", "Worst"]
    heading(f"{FRAMES} frames; 16.7 ms is 60 a second", columns)
    with our_server(chat, toy) as server, fresh_page(browser, server.url) as page:
        frames(
            page, f"Inspector, {TURNS:,} turns: move 4 turns", "Inspector", "[type=range]", SLIDE
        )
        name = f"Resumed chat, {TURNS:,} turns: scroll"
        frames(page, name, "Sessions", ".thread:has(.turn)", JUMP, "Resume")
    with our_server(task, toy) as server, fresh_page(browser, server.url) as page:
        frames(page, f"Agent, {TURNS:,} turns: scroll 100 px", "Agent", ".boxed .list", SCROLL)
    with our_server(ledger, toy) as server, fresh_page(browser, server.url) as page:
        rows = ".list:has(.record)"
        frames(page, f"Ledger, {ROWS:,} rows: scroll 100 px", "Ledger", rows, SCROLL)
        frames(page, f"Ledger, {ROWS:,} rows: jump {ROWS // FRAMES} rows", "Ledger", rows, JUMP)
    settings = "threads = 1\nprompt_lookup = false\nctx = 131072"
    with our_server(chat, endless, settings) as server, fresh_page(browser, server.url) as page:
        page.locator("textarea").fill("Go on")
        frames(page, "Chat: a toy model streams flat out", "Chat", ".turn", WATCH, "Send")
        page.get_by_role("link", name="Chat").click()
        page.get_by_role("button", name="Stop").click()  # It must still be streaming.


def run() -> None:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        compare(browser, Path(folder))
        long_lists(browser, Path(folder))
