"""What the benchmarks share: tacet, its models, prompts and tables."""

import functools
import json
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / ".deps"
TACET = ROOT / "build/bin/tacet"
ENVIRONMENT = {**os.environ, "TACET_HOME": str(DEPS / "bench-home")}
CHAT_MODELS = [(size, quant) for size in ("360M", "1.7B") for quant in ("Q8_0", "Q4_K_M")]
EMBEDDERS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]


def tacet(*args: object, prompt: str = "") -> Any:  # noqa: ANN401
    """Runs a command with --json."""
    command = [TACET, *map(str, args), "--json"]
    done = subprocess.run(command, input=prompt, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


@functools.cache
def pull(name: str) -> Path:
    """The file of a model, which tacet fetches and imports once."""
    subprocess.run(
        [TACET, "model", "pull", name], env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL
    )
    models = tacet("model", "list")["models"]
    return next(Path(m["model_path"]) for m in models if m["name"].lower().startswith(name.lower()))


def chat_model(size: str, quant: str) -> Path:
    return pull(f"HuggingFaceTB/SmolLM2-{size}-Instruct:{quant}")


def framed(prompt: str) -> str:
    """The prompt in SmolLM2's template, as tacet frames it under --system ''."""
    return f"<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"


def prose(start: int, words: int) -> str:
    """English that nothing here was tuned to: Python's own reference, from word `start` on."""
    text = " ".join(
        topics[key] for key in ("execmodel", "objects", "import", "exceptions", "types")
    )
    if start + words > len(text.split()):
        raise ValueError("the text is not that long")
    return " ".join(text.split()[start : start + words])


@functools.cache
def prompt_of(
    tokens: int, number: int, task: str = "Now write a long story about a lighthouse."
) -> str:
    """A prompt of about that many tokens once framed. Each `number` starts differently."""
    words = tokens * 2 // 3
    for _ in range(4):
        prompt = f"{prose(37 * number + tokens // 10, words)}\n\n{task}"
        command = [
            DEPS / "llama/bin/llama-tokenize",
            "-m",
            chat_model(*CHAT_MODELS[0]),
            "--ids",
            "--stdin",
        ]
        ids = subprocess.run(
            command, input=framed(prompt), capture_output=True, text=True, check=True
        )
        words += round((tokens - len(json.loads(ids.stdout))) * 0.75)
    return prompt


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title: str, columns: Iterable[str]) -> None:
    names = list(columns)
    print(f"\n{title}\n")
    row(*names)
    row(*["---"] * len(names))
