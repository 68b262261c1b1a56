"""Makes small documents, and has the real worker read them."""

import json
import os
import subprocess
import zipfile
import zlib
from pathlib import Path
from types import SimpleNamespace

from harness import BUILD, SANITIZER_EXIT


class Document(SimpleNamespace):
    @property
    def text(self):
        assert self.outcome == "read", self.problem
        return "\f".join(page["text"] for page in self.pages)

    def page(self, number):
        return next((page["text"] for page in self.pages if page["number"] == number), "")


class Found(dict):
    """Documents by file name. `run` is what was said of the whole run."""


def start(*paths, user=None, **options):
    return subprocess.Popen(
        [BUILD / "bin/extract_files", *(f"{k}={v}" for k, v in options.items()), *paths],
        env={**os.environ, "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        user=user,
        group=user,
    )


def finish(process, status=0):
    """Every worker must have been wiped, whatever came of the run."""
    out, err = process.communicate(timeout=300)
    assert process.returncode == status and not ("Sanitizer" in err or "runtime error" in err), err
    lines = [json.loads(line) for line in out.split("\n") if line]
    found = Found({Path(d["name"]).name: Document(**d) for d in lines if "name" in d})
    found.count, found.error = sum("name" in line for line in lines), err
    for run in (line for line in lines if "name" not in line):
        assert run["workers_read_back_zero"] == run["workers"] and run["control_holds"]
        found.run = run
    return found


def extract(*paths, status=0, **options):
    return finish(start(*paths, **options), status)


def stream(data, entries=""):
    data = zlib.compress(data.encode("latin-1") if isinstance(data, str) else data, 1)
    head = f"<< {entries} /Filter /FlateDecode /Length {len(data)} >>"
    return f"{head} stream\n{data.decode('latin-1')}\nendstream"


def pdf(*pages, objects=(), resources="", page="", catalog="", font="", size=(612, 792)):
    """Each page is a content stream, with Helvetica as /F. `objects` are numbered from 4."""
    first = 4 + len(objects)
    kids = " ".join(f"{first + 2 * i} 0 R" for i in range(len(pages)))
    bodies = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        f"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica {font} >>",
        *objects,
    ]
    for content in pages:
        bodies.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {size[0]} {size[1]}] {page} /Contents "
            f"{len(bodies) + 2} 0 R /Resources << /Font << /F 3 0 R >> {resources} >> >>"
        )
        bodies.append(stream(content))
    out, table = "%PDF-1.7\n", f"xref\n0 {len(bodies) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += f"{len(out):010} 00000 n \n"
        out += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer << /Size {len(bodies) + 1} /Root 1 0 R >>\nstartxref\n{len(out)}\n%%EOF\n"
    return (out + table + trailer).encode("latin-1")


def at(x, y, text, size=10):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n"


def docx(path, body, prologue="", **parts):
    """`parts` are styles, footnotes and so on, each the inside of its root element."""

    def relationships(targets):
        rows = (f'<Relationship Type="http://x/{k}" Target="{v}"/>' for k, v in targets.items())
        return f"<Relationships>{''.join(rows)}</Relationships>"

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", relationships({"officeDocument": "word/document.xml"}))
        targets = {kind: f"{kind}.xml" for kind in parts}
        archive.writestr("word/_rels/document.xml.rels", relationships(targets))
        for kind, xml in {"document": f"<w:body>{body}</w:body>", **parts}.items():
            whole = f'{prologue}<w:{kind} xmlns:w="http://x">{xml}</w:{kind}>'
            archive.writestr(f"word/{kind}.xml", whole)
    return path
