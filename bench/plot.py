"""python -m bench.plot: draws docs/benchmarks.svg from the tables of docs/benchmarks.md."""

import math
import re

from bench.common import ROOT

# A bar: its label, a column that only its table has, how its rows start, tacet's column, the
# peer's, and whether more is better.
BARS = [
    ("Reading a prompt, beside Ollama", "Generation", "", 2, 3, True),
    ("Generating, beside Ollama", "Generation", "", 5, 6, True),
    ("Copying a passage, beside Ollama", "With lookup", "", 1, 4, True),
    ("Cold first token, beside Ollama", "First token, ms", "", 1, 2, False),
    ("Embedding, beside Ollama", "llama-embedding", "", 2, 3, True),
    ("Many PDF pages, beside pdftotext", "pdftotext, ms", "(?!One page)", 4, 5, False),
    ("One PDF page, beside pdftotext", "pdftotext, ms", "One page", 4, 5, False),
    ("Opening a large project, beside cp -a", "Peer, ms", "Ready", 2, 4, False),
    ("Searching it, beside ripgrep", "Peer, ms", "A search", 2, 4, False),
    ("Proxying, beside the best gateway", "Calls in the ledger", "", 1, None, True),
    ("Drawing the page, beside llama-server's", "llama-server's UI", "Message", 1, 2, False),
]
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32]
LEFT, STEP, ROW = 290, 55, 26


def rows_under(column: str, page: str) -> list[list[str]]:
    """Of the first table that has this column."""
    table = re.search(rf"^.*\| {re.escape(column)} \|.*\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    if not table:
        raise ValueError(f"no table has the column '{column}'")
    return [[cell.strip() for cell in line.split("|")[1:]] for line in table[1].splitlines()]


def number(cell: str) -> float:
    return float(cell.rstrip("x").replace(",", ""))


def place(ratio: float) -> int:
    return round(LEFT + STEP * math.log2(ratio / TICKS[0]))


def draw(page: str) -> str:
    width, bottom = place(TICKS[-1]) + 80, ROW * len(BARS) + 10
    parts = [f'<rect width="{width}" height="{bottom + 45}" fill="#fff"/>']
    for tick in TICKS:
        x, colour = place(tick), "#555" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x} 5V{bottom}" stroke="{colour}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{tick}</text>')
    for i, (label, column, start, ours, theirs, more_is_better) in enumerate(BARS):
        rows = [row for row in rows_under(column, page) if re.match(start, row[0])]
        ratios = [number(row[ours]) / (number(row[theirs]) if theirs else 1) for row in rows]
        ratios = sorted(ratio if more_is_better else 1 / ratio for ratio in ratios)
        y, low, high = ROW * i + 20, place(ratios[0]), place(ratios[-1])
        colour = "#17805a" if ratios[0] >= 1 else "#b4442f"
        span = " to ".join(dict.fromkeys(f"{ratio:.1f}" for ratio in (ratios[0], ratios[-1])))
        parts.append(f'<text x="10" y="{y + 4}">{label}</text>')
        line = f'd="M{low} {y}H{high}" stroke="{colour}" stroke-width="10" stroke-linecap="round"'
        parts += [f"<path {line}/>", f'<text x="{high + 10}" y="{y + 4}">{span}</text>']
    parts.append(f'<text x="{place(1)}" y="{bottom + 36}">times as fast as the peer</text>')
    size = f'width="{width}" height="{bottom + 45}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


if __name__ == "__main__":
    (ROOT / "docs/benchmarks.svg").write_text(draw((ROOT / "docs/benchmarks.md").read_text()))
