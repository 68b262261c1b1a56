"""nDCG@10 through `corpus add` and `corpus query`, on the sets in $TACET_TEST_DATA/retrieval."""

import collections
import json
import math
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from bench.common import EMBEDDERS, ENVIRONMENT, TACET, heading, pull, row, tacet

PASSAGES = 40  # Enough to hold ten different documents.


def lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_documents(source: Path, folder: Path) -> None:
    for number, document in enumerate(lines(source / "corpus.jsonl")):
        text = f"{document.get('title', '')}\n\n{document['text']}".strip()
        (folder / f"{number}.txt").write_text(text)


def ndcg(source: Path, corpus: str) -> float:
    ids = [document["_id"] for document in lines(source / "corpus.jsonl")]
    wanted = collections.defaultdict(set)
    for line in (source / "qrels.tsv").read_text().splitlines()[1:]:
        wanted[line.split("\t")[0]].add(line.split("\t")[1])
    queries = [query for query in lines(source / "queries.jsonl") if query["_id"] in wanted]
    replies = subprocess.run(
        [TACET, "corpus", "query", corpus, "--json", "--top-k", str(PASSAGES)],
        input="".join(" ".join(query["text"].split()) + "\n" for query in queries).encode(),
        env=ENVIRONMENT,
        capture_output=True,
        check=True,
    ).stdout.splitlines()
    total = 0.0
    for query, reply in zip(queries, replies, strict=True):
        found = (ids[int(Path(hit["source_path"]).stem)] for hit in json.loads(reply)["results"])
        ranked, right = list(dict.fromkeys(found))[:10], wanted[query["_id"]]
        gain = sum(1 / math.log2(rank + 2) for rank, name in enumerate(ranked) if name in right)
        total += gain / sum(1 / math.log2(rank + 2) for rank in range(min(10, len(right))))
    return total / len(queries)


def measure(source: Path, embedder: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write_documents(source, Path(folder))
        added = tacet("corpus", "add", folder, folder, "--embedder", embedder)
    try:
        return ndcg(source, added["corpus"]["corpus_id"])
    finally:
        tacet("corpus", "cleanup", added["corpus"]["corpus_id"])


def run() -> None:
    if not os.environ.get("TACET_TEST_DATA"):
        print("Skipped: TACET_TEST_DATA is not set.")
        return
    sources = sorted(Path(os.environ["TACET_TEST_DATA"], "retrieval").glob("*/"))
    heading("nDCG@10:", ["Embedder", *(source.name for source in sources)])
    for embedder in ("", *EMBEDDERS):
        if embedder:
            pull(embedder)
        scores = (f"{measure(source, embedder):.3f}" for source in sources)
        row(embedder or "None: words alone", *scores)
