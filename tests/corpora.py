"""Making small corpora, and asking them."""

import json
from pathlib import Path
from types import SimpleNamespace

from documents import at, pdf

NAME = "Tollgate dossier"
LEASE = "The tenant, Quillon Marchbanks, must give two months of written notice before leaving."
PAPERS = {
    "wrenfield-lease.md": f"# Lease\n\n{LEASE}\n",
    "decisions/billing.txt": "Decision DEC-0054: invoices are stored in Postgres.\n",
    "decisions/travel.txt": "Decision DEC-0045: staff take the train for short trips.\n",
    "minutes.pdf": pdf(
        at(72, 700, "The meeting opened at nine."),
        at(72, 700, "The budget for the ferry was approved."),
    ),
    "garden.txt": "Prune the apple trees in February, while they are dormant.\n",
    "clinic.txt": "The physician prescribed antibiotics for the infection.\n",
}
CHUNKS = len(PAPERS) + 1


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    for path in (folder.parent, folder, *folder.rglob("*")):
        path.chmod(0o755)
    return folder


def add(tacet, name, *args, **options):
    """The corpus's `id`, `row` and `report`, with the counts of this change."""
    reply = tacet.json("corpus", "add", name, *args, **options)
    row, report = reply["corpus"], reply["report"]
    assert report["verdict"] == "verified", report
    return SimpleNamespace(id=row["corpus_id"], row=row, report=report, **report["last_change"])


def ask(tacet, name, *queries):
    """For each query, the names of the files that are relevant, the best first."""
    out = tacet.ok("corpus", "query", name, "--json", input="\n".join(queries)).stdout
    return [
        [Path(hit["source_path"]).name for hit in json.loads(line)["results"] if hit["relevant"]]
        for line in out.splitlines()
    ]


def rows(tacet, **options):
    return {row["corpus_id"]: row for row in tacet.json("corpus", "list", **options)["corpora"]}


def state(tacet, id):
    return rows(tacet)[id]["lifecycle"]["state"]


def files(tacet, name):
    """The status of each, by its name."""
    listed = tacet.json("corpus", "list", name)["files"]
    return {Path(file["source_path"]).name: file["status"] for file in listed}


def passage(chunk):
    """What is embedded for a chunk of vault_reader's."""
    return (chunk.heading + b"\n" * bool(chunk.heading) + chunk.text).decode()
