"""Real PDFs, with the phrases that each page must yield."""

import csv
import re
import unicodedata

import pytest

from documents import extract

HAN = "\u3040-\u30ff\u3400-\u9fff"


def comparable(text):
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    return re.sub(f"(?<=[{HAN}]) (?=[{HAN}])", "", text)


def missing(folder, by_ocr, **options):
    with open(folder / "expect.tsv", encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    rows = [r for r in rows if r["kind"].startswith("ocr") == by_ocr and r["kind"] != "password"]
    assert len(rows) > 10
    found = extract(*{folder / r["file"] for r in rows}, **options)
    return [
        r
        for r in rows
        if comparable(r["phrase"]) not in comparable(found[r["file"]].page(int(r["page"])))
    ]


def test_phrases_of_the_text_layer(outside_data):
    assert missing(outside_data / "pdf", by_ocr=False, ocr=0) == []


@pytest.mark.unsanitized
def test_phrases_that_need_ocr(outside_data):
    assert missing(outside_data / "pdf", by_ocr=True) == []


def test_a_password_and_a_picture_are_reported(outside_data):
    names = ["libreoffice-password.pdf", "picture-only.pdf", "latex-4-pages.pdf"]
    found = extract(*(outside_data / "pdf" / name for name in names))
    assert [found[name].problem for name in names] == [
        "protected by a password",
        "no text found",
        "",
    ]
