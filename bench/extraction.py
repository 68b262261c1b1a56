"""Text from PDFs, against pdftotext run file by file on all cores. Needs TACET_TEST_DATA."""

import csv
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from bench.common import ROOT, heading, row

ROUNDS = 5
CORES = len(os.sched_getaffinity(0))


def ours(files: list[Path], ocr: bool) -> tuple[float, int, int]:
    """Seconds, with the workers' start, wipe and read-back; pages; pages given to OCR."""
    command = [ROOT / "build/bin/extract_files", f"ocr={int(ocr)}", *files]
    started = time.perf_counter()
    out = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    seconds = time.perf_counter() - started
    documents = [json.loads(line) for line in out.splitlines()[:-1]]
    if any(d["outcome"] != "read" for d in documents):
        raise RuntimeError("a file was not read")
    return seconds, *(sum(d[k] for d in documents) for k in ("pdf_pages_seen", "pdf_pages_ocrd"))


def theirs(files: list[Path]) -> float:
    def one(file: Path) -> None:
        subprocess.run(["pdftotext", "-q", file, "-"], stdout=subprocess.PIPE, check=True)

    started = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(one, sorted(files, key=lambda file: -file.stat().st_size)))
    return time.perf_counter() - started


def run() -> None:
    if not os.environ.get("TACET_TEST_DATA"):
        print("Skipped: TACET_TEST_DATA is not set.")
        return
    folder = Path(os.environ["TACET_TEST_DATA"]) / "pdf"
    with open(folder / "expect.tsv", encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    others = {r["file"] for r in rows if r["kind"].startswith(("ocr", "password"))}
    text = [folder / name for name in sorted({r["file"] for r in rows} - others)]
    sets = {
        f"{len(text)} text PDFs": text,
        "The same, five times": text * 5,
        "One book": [folder / "latex-book-german.pdf"],
        "One page": [folder / "latex-minimal.pdf"],
    }
    columns = ["Files", "OCR", "Pages", "Given to OCR", "tacet, ms", "pdftotext, ms", "Ratio"]
    heading(f"On {CORES} cores, the median of {ROUNDS} alternating rounds:", columns)
    for name, files in sets.items():
        for ocr in (True, False):
            rounds = [(*ours(files, ocr), theirs(files)) for _ in range(ROUNDS)]
            mine, pages, ocrd, peer = map(median, zip(*rounds, strict=True))
            times = [f"{mine * 1000:.0f}", f"{peer * 1000:.0f}", f"{mine / peer:.2f}"]
            row(name, "on" if ocr else "off", pages, ocrd, *times)
