"""What each kind of file yields."""

import random
import struct
import subprocess
import zipfile
import zlib

import pytest

from documents import at, docx, extract, pdf, stream

PROSE = "# Café “Zoë”\n\nIt costs 5 € – naïve, señor.\n    Indented\tline"
SENTENCE = "The quick brown fox jumps over the lazy dog"


@pytest.fixture
def read(tmp_path):
    def read(data, name="file", **options):
        (tmp_path / name).write_bytes(data)
        return extract(tmp_path / name, **options)[name]

    return read


def written(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return [folder / name for name in files]


@pytest.mark.parametrize("upload", [0, 1])
def test_text_reads_the_same_however_it_was_saved(tmp_path, upload):
    files = {
        f"{encoding}-{len(mark)}-{i}.md": (mark + PROSE + "\n").replace("\n", end).encode(encoding)
        for mark, encodings in [
            ("", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"]),
            ("\ufeff", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
        ]
        for encoding in encodings
        for i, end in enumerate(["\n", "\r\n", "\r"])
    }
    files["decomposed"] = PROSE.replace("é", "e\u0301").encode()
    files["untidy"] = ("\n\n" + PROSE.replace("\n\n", "  \n \n\n\n") + "\n\x1a\0\0").encode()
    found = extract(*written(tmp_path, files), upload=upload)
    assert {name: d.page(0) for name, d in found.items()} == dict.fromkeys(files, PROSE)


def test_the_bytes_decide_the_kind_and_each_refusal_has_its_cause(tmp_path):
    noise = random.Random(1).randbytes(4000)
    office = b"\xd0\xcf\x11\xe0" + noise
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32}) >>"
    locked = pdf(at(72, 700, "Hello")).replace(b"/Root", f"{lock} /ID [(a) (a)] /Root".encode())
    cases = {
        "pdf.txt": (pdf(at(72, 700, "Hello")), "read", "Hello"),
        "late.PDF": (b"junk\n" + pdf(at(72, 700, "Hello")), "read", "Hello"),
        "about.md": (b"It starts with %PDF-1.7", "read", "It starts with %PDF-1.7"),
        "stray.txt": ("é é ".encode() + b"\xff", "read", "é é \ufffd"),
        "noise.txt": (noise, "unsupported", "not text, PDF"),
        "zeros": (bytes(100), "unsupported", "not text, PDF"),
        "letter.rtf": (rb"{\rtf1 Hello}", "unsupported", "not text, PDF"),
        "old.doc": (office, "unsupported", "not text, PDF"),
        "sealed.docx": (office + "EncryptedPackage".encode("utf-16-le"), "failed", "password"),
        "sealed.pdf": (locked, "failed", "protected by a password"),
        "noise.pdf": (noise, "failed", "damaged"),
        "cut.pdf": (b"%PDF-1.7\n1 0 obj", "failed", "damaged"),
        "cut.docx": (b"PK\3\4" + noise, "failed", "damaged"),
        "cut.png": (b"\x89PNG" + noise, "failed", "damaged"),
        "empty.txt": (b"", "failed", "no text found"),
        "blank.pdf": (pdf(""), "failed", "no text found"),
        "russian.txt": ("Съешь ещё этих булок".encode("cp1251"), "failed", "save it as UTF-8"),
        "japanese.txt": ("これは日本語の文書です".encode("sjis"), "failed", "save it as UTF-8"),
    }
    found = extract(*written(tmp_path, {name: case[0] for name, case in cases.items()}))
    for name, (_, outcome, words) in cases.items():
        assert found[name].outcome == outcome, name
        assert words in (found[name].problem or found[name].text), name


def paragraph(text, properties="", more=""):
    return f"<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t></w:r>{more}</w:p>"


def test_docx(tmp_path):
    def row(*cells):
        return f"<w:tr>{''.join(f'<w:tc>{paragraph(cell)}</w:tc>' for cell in cells)}</w:tr>"

    changes = (
        "<w:del><w:r><w:t>deleted</w:t></w:r></w:del><w:ins><w:r><w:t>e &amp; more</w:t></w:r>"
        '</w:ins><w:r><w:footnoteReference w:id="2"/></w:r>'
    )
    path = docx(
        tmp_path / "a.docx",
        paragraph("Terms", '<w:pStyle w:val="Eigene"/>')
        + paragraph("Som", "<w:tabs><w:tab/></w:tabs>", changes)
        + f"<w:tbl>{row('Land', 'City')}{row('Peru', 'Lima')}</w:tbl>"
        + paragraph("Item", '<w:numPr><w:numId w:val="1"/></w:numPr>'),
        styles='<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>'
        '<w:style w:styleId="Eigene"><w:basedOn w:val="berschrift2"/></w:style>',
        footnotes='<w:footnote w:type="separator" w:id="0"><w:p/></w:footnote>'
        f'<w:footnote w:id="2">{paragraph(" A note")}</w:footnote>',
        header=paragraph("Letterhead"),
    )
    assert extract(path)["a.docx"].page(0) == (
        "## Terms\n\nSome & more[^2]\n\nLand | City\nPeru | Lima\n\n- Item\n\n"
        "[^2]: A note\n\nLetterhead"
    )


def test_archives_that_are_refused(tmp_path):
    docx(tmp_path / "bomb", " " * (40 << 20))
    docx(tmp_path / "entities", paragraph("&a;"), prologue='<!DOCTYPE d [<!ENTITY a "aa">]>')
    with zipfile.ZipFile(tmp_path / "other", "w") as archive:
        archive.writestr("a.txt", "a")
    found = extract(*tmp_path.iterdir())
    assert found["bomb"].problem == "too large: it unpacks to more than 200 times its size"
    assert (found["entities"].problem, found["other"].outcome) == ("damaged", "unsupported")


@pytest.mark.parametrize("by_column", [False, True])
def test_tables_keep_their_rows_and_prose_its_columns_in_either_drawing_order(read, by_column):
    def grid(rows, width):
        cells = [(x, y, text) for y, row in enumerate(rows) for x, text in enumerate(row)]
        cells = sorted(cells) if by_column else cells
        return "".join(at(50 + width * x, 700 - 12 * y, text) for x, y, text in cells)

    table = [["Land", "City", "Size"], ["Peru", "Lima", "12"], ["Chad", "Ati", "7"]]
    prose = [[f"and the {side} column runs on in line {n}" for side in "ab"] for n in range(6)]
    document = read(pdf(grid(table, 100), grid(prose, 260)))
    assert document.page(1) == "Land City Size\nPeru Lima 12\nChad Ati 7"
    assert document.page(2).split("\n") == [row[x] for x in (0, 1) for row in prose]


def test_words_and_paragraphs_are_put_together(read):
    content = (
        at(72, 700, "A word at the end of this line is hy-")
        + at(72, 688, "phenated.")
        + at(72, 650, "Bold")
        + at(72.3, 650, "Bold")
        + "BT /F 10 Tf 72 600 Td [(f) (\\310) 440 (ur) -300 (\\256ve)] TJ ET "
        + f"/Span << /ActualText (meant) >> BDC {at(72, 550, 'drawn')} EMC "
        + at(900, 500, "off the page")
        + "BT /F 10 Tf 0 1 -1 0 300 100 Tm (turned on its side) Tj ET"
    )
    assert read(pdf(content)).text.split("\n\n") == [
        "A word at the end of this line is hyphenated.",
        "Bold",
        "für five",
        "meant",
        "turned on its side",
    ]


def test_right_to_left_text_is_in_reading_order(read):
    names = "/Encoding << /Differences [97 /uni05D0 /uni05D1 /uni05D2 /uni05D3] >>"
    widths = f"/FirstChar 32 /LastChar 100 /Widths [{'500 ' * 69}]"
    assert read(pdf(at(72, 700, "dc 12 ba"), font=names + widths)).text == "אב 12 גד"


def test_form_values_stand_by_their_labels(read):
    widget = "<< /Subtype /Widget /T ({}) /Rect [{}] {} >>".format
    fields = [
        widget("a", "110 696 300 710", "/FT /Tx /V <FEFF005A006F00EB>"),
        widget("b", "110 646 300 660", "/FT /Ch /Ff 131072 /Opt [(Chad) (Peru)] /V (Peru)"),
        widget("c", "58 598 68 608", "/FT /Btn /V /On /AS /On /AP << /N << /On 8 0 R >> >>"),
        widget("d", "58 548 68 558", "/FT /Btn /V /Off /AS /Off /AP << /N << /On 8 0 R >> >>"),
    ]
    labels = "".join(at(72, 700 - 50 * i, t) for i, t in enumerate(["Name", "Land", "Yes", "No"]))
    refs = "[4 0 R 5 0 R 6 0 R 7 0 R]"
    form = {"page": f"/Annots {refs}", "catalog": f"/AcroForm << /Fields {refs} >>"}
    document = read(pdf(labels, objects=[*fields, stream("")], **form))
    assert document.text == "Name Zoë\n\nLand Peru\n\n[x] Yes\n\nNo"


def picture(folder, *flags, turn=0):
    """Two pages of SENTENCE as pdftoppm draws them."""
    pages = ["".join(at(20, 80 - 16 * i, f"{SENTENCE} {n}") for i in range(3)) for n in (1, 2)]
    source = pdf(*pages, size=(260, 110), page=f"/Rotate {turn}")
    command = ["pdftoppm", "-r", "200", *flags, "-", folder / "page"]
    subprocess.run(command, input=source, check=True)
    return [path.read_bytes() for path in sorted(folder.glob("page-*"))]


def grey_pages(folder, turn=0):
    for data in picture(folder, "-gray", turn=turn):
        _, size, _, pixels = data.split(b"\n", 3)
        yield *map(int, size.split()), pixels


@pytest.mark.parametrize("kind", ["-png", "-jpeg"])
def test_pictures(tmp_path, read, kind):
    data = picture(tmp_path, kind)[0]
    document = read(data, upload=1)
    assert f"{SENTENCE} 1" in document.page(1) and document.pages[0]["by_ocr"]
    assert read(data, ocr=0).problem == "needs OCR, which is off"


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_every_page_of_a_tiff_whichever_way_up(tmp_path, read, turn):
    data, link = bytearray(b"II*\0\0\0\0\0"), 4
    for width, height, pixels in grey_pages(tmp_path, turn):
        tags = {256: width, 257: height, 258: 8, 262: 1, 273: len(data), 279: len(pixels)}
        data += pixels
        struct.pack_into("<I", data, link, len(data))
        data += struct.pack("<H", len(tags))
        data += b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
        link = len(data)
        data += bytes(4)
    document = read(data)
    assert f"{SENTENCE} 1" in document.page(1) and f"{SENTENCE} 2" in document.page(2)


def test_ocr_is_decided_for_each_page(tmp_path, read):
    width, height, pixels = next(grey_pages(tmp_path))
    entries = f"/Subtype /Image /Width {width} /Height {height} /BitsPerComponent 8"
    scan = "q 260 0 0 110 0 0 cm /I Do Q "
    data = pdf(
        at(20, 120, "Typed"),
        scan + at(20, 120, "Typed above a scan"),
        scan + "3 Tr " + at(20, 80, "Recognised before"),
        "",
        objects=[stream(pixels, f"{entries} /ColorSpace /DeviceGray")],
        resources="/XObject << /I 4 0 R >>",
        size=(260, 140),
    )
    document = read(data)
    assert [(p["number"], p["by_ocr"]) for p in document.pages] == [(1, 0), (2, 1), (3, 0)]
    assert document.page(2).startswith(f"Typed above a scan\n\n{SENTENCE}")
    assert document.page(2).count("Typed") == 1
    assert (document.pdf_pages_seen, document.pdf_pages_ocrd, document.unread) == (4, 1, "")
    assert read(data, ocr=0).unread == "Not read: part of page 2 (needs OCR, which is off)."


def test_a_junk_text_layer_gives_way_to_ocr(read):
    private = stream("1 beginbfrange <20> <7e> <e020> endbfrange")
    data = pdf(at(20, 30, SENTENCE), objects=[private], font="/ToUnicode 4 0 R", size=(260, 60))
    assert read(data).text == SENTENCE


def test_a_picture_of_too_many_pixels_is_refused(read):
    header = b"IHDR" + struct.pack(">IIBBBBB", 50000, 50000, 8, 0, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + bytes(40)
    assert read(data).problem == "too large: more than 200 megapixels"


def test_damage_anywhere_gives_sound_text_or_a_cause(tmp_path):
    chance = random.Random(5)
    word = docx(tmp_path / "seed", paragraph(PROSE), styles="").read_bytes()
    seeds = [PROSE.encode(), PROSE.encode("utf-16"), word, pdf(at(72, 700, SENTENCE))]
    files = {}
    for number in range(200):
        data = files[str(number)] = bytearray(seeds[number % len(seeds)])
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.randrange(256)
    operators = ["Td", "TD", "Tc", "Tz", "Ts", "Tm", "cm", "(ab\\310 c-) Tj", "(x) '"]
    for number in range(200, 300):
        numbers = [0, 1, -1, 12, 0.001, 300, 10**9]
        steps = [[*chance.choices(numbers, k=6), chance.choice(operators)] for _ in range(60)]
        content = " ".join(str(word) for step in steps for word in step)
        files[str(number)] = pdf(f"BT /F 10 Tf 99 400 Td {content} ET")
    found = extract(*written(tmp_path, files), ocr=0)
    assert found.count == len(files)
    for document in found.values():
        assert bool(document.pages) != bool(document.problem)
        assert "crashed" not in document.problem + document.unread
        assert not any(set(page["text"]) & {"\0", "\r"} for page in document.pages)
