"""The limits on a file, and the workers' lives. documents.finish() checks every wipe."""

import os
import shutil
import signal
import struct
import subprocess

import pytest

from documents import at, extract, finish, pdf, start, stream
from harness import BUILD, NOBODY, wait_for
from processes import children, status

# Each form draws the next ten times, so this page takes 10**12 steps.
ENDLESS = "/X4 Do"
FORMS = {
    "objects": [
        stream(f"/X{n + 1} Do " * 10 * (n < 16), "/Subtype /Form /BBox [0 0 9 9]")
        for n in range(4, 17)
    ],
    "resources": f"/XObject << {' '.join(f'/X{n} {n} 0 R' for n in range(4, 17))} >>",
}


@pytest.fixture
def good(tmp_path):
    (tmp_path / "good").write_text("Still read.")
    return tmp_path / "good"


@pytest.fixture
def write(tmp_path):
    def write(data, name="bad"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


def busy_worker(process):
    """The worker, once it has mapped its file."""
    (worker,) = wait_for(lambda: children(process.pid, "tacet-extract"))

    def ticks():
        with open(f"/proc/{worker}/stat") as file:
            return int(file.read().split()[13])

    wait_for(lambda: ticks() > 50)
    return worker


def test_files_that_cannot_be_opened(tmp_path, good):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(5 << 30)
    found = extract(*(tmp_path / name for name in ("absent", "pipe", "huge", "good")))
    assert {name: d.problem for name, d in found.items()} == {
        "absent": "missing",
        "pipe": "not a regular file",
        "huge": "too large: more than 4.0 GiB",
        "good": "",
    }


def test_a_page_that_hangs_costs_only_itself(write, good):
    bad = write(pdf(at(72, 700, "One"), ENDLESS, at(72, 700, "Three"), **FORMS))
    found = extract(bad, good, page_ms=1500, workers=1)
    assert (found["bad"].text, found["good"].text) == ("One\fThree", "Still read.")
    assert found["bad"].unread.startswith("Not read: page 2 (too slow: the limits are 1.5 s")
    assert found.run["workers"] == 2


@pytest.mark.unsanitized
def test_a_file_is_given_up_after_three_lost_workers(write):
    bad = write(pdf(at(72, 700, "One"), *[ENDLESS] * 6, **FORMS))
    unread = extract(bad, page_ms=500, workers=1)["bad"].unread
    assert "pages 2-4 (too slow" in unread and "pages 5-7 (given up" in unread


def test_the_time_for_a_whole_file(write):
    document = extract(write(pdf(*[at(72, 700, "Page")] * 2000)), file_ms=1)["bad"]
    assert document.page(1) == "Page" and "-2000 (too slow" in document.unread


@pytest.mark.unsanitized
def test_the_memory_bound(write, good):
    bad = write(pdf("BT /F 10 Tf 0 Tz 72 700 Td " + f"({'a' * 1000}) Tj " * 4000))
    found = extract(bad, good, memory=32 << 20, workers=1)
    assert found["bad"].problem == "too large: needs more than 32 MiB of memory"
    assert (found["good"].text, found.run["workers"]) == ("Still read.", 2)


def test_the_text_bound(write):
    pages = write(pdf(*[at(72, 700, "word " * 16)] * 3), "pages")
    found = extract(write(b"word " * 100), pages, most_text=200, workers=1)
    assert found["bad"].problem == "too large: more than 200 bytes of text"
    assert found["pages"].unread == "Not read: page 3 (too large: more than 200 bytes of text)."


def test_the_page_bound(write):
    entry = b"\4\0" + b"".join(struct.pack("<HHII", tag, 4, 1, 1) for tag in (256, 257, 273, 279))
    links = [8 + 54 * n for n in range(1, 100_001)] + [0]
    data = b"II*\0\x08\0\0\0" + b"".join(entry + link.to_bytes(4, "little") for link in links)
    assert extract(write(data))["bad"].problem == "too large: more than 100000 pages"


def test_a_confined_worker_dies_and_the_rest_go_on(write, good):
    process = start(write(pdf(ENDLESS, **FORMS)), good, workers=1)
    worker = busy_worker(process)
    facts = status(worker)
    os.kill(worker, signal.SIGKILL)
    found = finish(process)
    assert (facts["Seccomp"], facts["NoNewPrivs"]) == ("2", "1")
    assert (found["bad"].problem, found["good"].text) == ("the reader crashed", "Still read.")
    assert found.run["workers"] == 2 and found.run["bytes_wiped"] > 0


def test_an_interrupt_ends_the_run_and_wipes(write):
    process = start(write(pdf(ENDLESS, **FORMS)), workers=1)
    busy_worker(process)
    process.send_signal(signal.SIGINT)
    assert finish(process, 130).run["workers"] == 1


def test_the_caller_can_end_the_run(good):
    assert "the caller refused" in extract(*[good] * 20, refuse=1, status=1).error


@pytest.mark.parametrize("upload", [0, 1])
def test_workers_share_the_pages_of_one_file(write, upload):
    path = write(pdf(*(at(72, 700, f"Page {n}") for n in range(1, 1001))))
    found = extract(path, workers=3, upload=upload)
    assert [(p["number"], p["text"]) for p in found["bad"].pages] == [
        (n, f"Page {n}") for n in range(1, 1001)
    ]
    steps = found.run["progress"]
    assert found.run["workers"] > 1 and steps == sorted(steps) and steps[-1] == 1


def test_progress_moves_within_a_file(write):
    bad = write(pdf(at(72, 700, "One"), ENDLESS, **FORMS))
    assert extract(bad, page_ms=1000, workers=1).run["progress"] == [0.5, 1]


def test_several_runs_at_once_under_the_air_gap(good):
    assert extract(*[good] * 5, runs=3, air_gap=1).count == 15


def test_an_ordinary_user(public):
    user = NOBODY if os.geteuid() == 0 else None
    if subprocess.run(["test", "-x", BUILD / "bin/tacet-extract"], user=user).returncode:
        pytest.skip("other users cannot run the build")
    for name, mode in (("open.txt", 0o644), ("closed.txt", 0)):
        (public / name).write_text("Words")
        (public / name).chmod(mode)
    found = extract(public / "open.txt", public / "closed.txt", user=user)
    assert found["open.txt"].text == "Words"
    assert found["closed.txt"].problem == "cannot be opened: Permission denied"


def test_languages_that_cannot_be_used(good, write, tmp_path, monkeypatch):
    error = extract(good, languages="eng+zzz_vert", status=2).error
    assert "install the package tesseract-ocr-zzz-vert" in error
    assert "joined by +" in extract(good, languages="../eng", status=2).error
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    write(b"broken", "eng.traineddata")
    assert extract(good)["good"].text == "Still read."  # No page needed the data.
    drawing = write(pdf("0 0 9 9 re f", size=(20, 20)))
    assert "cannot load its data for eng" in extract(drawing, status=2).error


@pytest.mark.unsanitized
@pytest.mark.traced
def test_nothing_crosses_in_clear_and_no_file_is_made(write, tmp_path):
    text = "".join(f"confidential line {n}\n" for n in range(40000))  # several pieces
    trace = tmp_path / "trace"
    calls = "trace=sendto,sendmsg,write,writev,open,openat,creat,memfd_create"
    command = [BUILD / "bin/extract_files", "upload=1", "text=1", write(text.encode())]
    tracer = [shutil.which("strace"), "-f", "-s", "4096", "-e", calls, "-o", trace]
    assert subprocess.run([*tracer, *command], capture_output=True, text=True).stdout == text
    lines = trace.read_text().splitlines()
    in_clear = [line for line in lines if "confidential" in line]
    assert in_clear and all(" write(1, " in line for line in in_clear)
    assert not [line for line in lines if "O_CREAT" in line or "TMPFILE" in line or "memfd" in line]
