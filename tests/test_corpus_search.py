"""Chunks and retrieval. The texts, and which of them answers each question, are model-written."""

import csv
import random
import re
import unicodedata

import pytest

import corpora
import vault_reader
from conftest import TEST_EMBEDDER
from corpora import NAME, add, ask, write
from test_models_tokens import PUBLISHED

HAN = "\u3040-\u30ff\u3400-\u9fff"
WORDS = "the of harbour Dr. 3.14 anticonstitutionally naïve ½ x_y end. Why? 🦉 [SEP]"
# For each language: passages, each with a question that inflects or spells its words otherwise.
LANGUAGES = {
    "japanese": {
        "会議は毎週月曜日の午前十時に始まります。": "会議はいつ始まる？",
        "プリンターが故障したときは総務部に連絡してください。": "ﾌﾟﾘﾝﾀｰの故障",
        "有給休暇は入社から六か月後に付与されます。": "有給休暇をもらえるのはいつ",
    },
    "thai": {
        "ห้องสมุดเปิดทุกวันตั้งแต่เก้าโมงเช้า": "ห้องสมุดเปิดกี่โมง",
        "ผู้เช่าต้องจ่ายค่าเช่าก่อนวันที่ห้าของเดือน": "ต้องจ่ายค่าเช่าเมื่อไร",
        "ช้างกินหญ้าและผลไม้เป็นอาหาร": "ช้างกินอะไร",
    },
    "korean": {
        "도서관은 매일 아침 아홉 시에 문을 엽니다.": "도서관이 문을 여는 시간",
        "세입자는 매달 오일까지 월세를 내야 합니다.": "세입자의 월세",
        "코끼리는 풀과 과일을 먹습니다.": "코끼리가 먹는 과일",
    },
    "german": {
        "Die Kündigungsfrist für Mieter beträgt drei Monate.": "Kündigungsfristen des Mieters",
        "Die Straße nach Köln ist bis März gesperrt.": "STRASSE Koln",
        "Elefanten fressen Gräser und Früchte.": "Was frisst ein Elefant, Früchte?",
    },
    "russian": {
        "Библиотека открывается каждый день в девять утра.": "когда открывают библиотеку",
        "Арендатор платит за квартиру до пятого числа.": "платежи арендаторов за квартиры",
        "Ёжики едят жуков и червей.": "что ест ежик, жуки?",
    },
    "hindi": {
        "पुस्तकालय हर दिन सुबह नौ बजे खुलता है।": "पुस्तकालय कब खुलेगा",
        "किरायेदार को पाँच तारीख़ तक किराया देना होगा।": "किरायेदारों का किराया",
        "हाथी घास और फल खाते हैं।": "हाथी क्या खाता है",
    },
    "turkish": {
        "Kütüphane her gün sabah dokuzda açılır.": "kütüphaneler sabah açılıyor mu",
        "Kiracı kirayı İzmir şubesine öder.": "izmir KİRACININ",
        "Işık ılık odada kırılır.": "IŞIK ILIK",
    },
}


def comparable(text):
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    return re.sub(f"(?<=[{HAN}]) (?=[{HAN}])", "", text)


@pytest.mark.unsanitized
def test_every_phrase_of_the_real_pdfs_is_on_its_page(tacet, outside_data):
    folder = outside_data / "pdf"
    with open(folder / "expect.tsv", encoding="utf-8") as table:
        rows = [r for r in csv.DictReader(table, delimiter="\t") if r["kind"] != "password"]
    made = add(tacet, NAME, folder, timeout=900)
    statuses = corpora.files(tacet, NAME)
    assert len(statuses) == len(list(folder.iterdir())) and made.report["pdf_pages_ocrd"]
    assert [name for name, status in statuses.items() if status != "read"] == [
        "libreoffice-password.pdf",
        "picture-only.pdf",
    ]
    assert f"{folder}/libreoffice-password.pdf: protected by a password" in made.report["warnings"]
    assert f"{folder}/picture-only.pdf: no text found" in made.report["warnings"]

    def page(row):
        return tacet.ok("corpus", "text", NAME, row["file"], "--page", row["page"]).stdout

    assert len(rows) > 20
    assert [r for r in rows if comparable(r["phrase"]) not in comparable(page(r))] == []


def random_document(r):
    def run(pieces, most, glue=""):
        return glue.join(r.choices(pieces, k=r.randint(1, most)))

    words = WORDS.split()
    kinds = [
        lambda: run(words, 400, " "),
        lambda: run([*words, "\n", "\t", "  "], 200, " "),
        lambda: run("会議毎週月曜日始まりますプリンター。", 900),
        lambda: run(["ห้อง", "สมุด", "เปิด", "ทุกวัน", "ที่"], 300),
        lambda: run("도서관은매일아침 ", 400),
        lambda: run("abcdefghijklmnopqrstuvwxyz0123456789", 2500),
        lambda: run("-=|+/", 700),
        lambda: "```\n" + run(["# comment", "    x = f(y);", ""], 60, "\n") + "\n```",
        lambda: "#" * r.randint(1, 7) + " " + run(words, r.choice([3, 30, 300]), " "),
        lambda: run(["# One", "## Two words", "### 会議"], 150, "\n"),
    ]
    return run([r.choice(kinds)() for _ in range(6)], 4, r.choice(["\n", "\n\n"]))


def test_chunks_fit_the_window_and_cover_the_text(hybrid, tmp_path):
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    path = hf_hub_download(TEST_EMBEDDER.split(":")[0], "tokenizer.json", cache_dir=PUBLISHED)
    tokenizer, r = Tokenizer.from_file(path), random.Random(5)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True
    tokenizer.model.max_input_chars_per_word = 10_000  # As libllama's, which has no such limit.
    texts = {f"{n}.md": random_document(r) for n in range(30)}
    texts |= {"headings.md": "# Only\n" * 300, "lines.txt": "a\n" * 5000, "one.txt": "a"}
    made = add(hybrid, NAME, write(tmp_path / "texts", texts))
    files, sizes = vault_reader.corpus(hybrid.home, made.id)[1], []
    assert made.files_read == len(files) == len(texts)
    for file in files:
        assert b"".join(b"".join(c.text for c in file.chunks).split()) == b"".join(
            file.text.split()
        )
        sizes += [len(tokenizer.encode(corpora.passage(chunk))) for chunk in file.chunks]
    assert 240 < max(sizes) <= 256 and sum(sizes) / len(sizes) > 128


def test_chunks_follow_headings_and_sentences(tacet, tmp_path):
    body = "This sentence is of a middling length. " * 60
    code = "```\n# not a heading\n```\n"
    text = f"# Owls\n\n{body}\n\n{code}\n{body}\n\n# Bats\n\n{body}"
    id = add(tacet, NAME, write(tmp_path / "texts", {"a.md": text})).id
    passages = list(map(corpora.passage, vault_reader.corpus(tacet.home, id)[1][0].chunks))
    assert len(passages) > 6 and {p[:7] for p in passages} == {"# Owls\n", "# Bats\n"}
    assert all(p.rstrip().endswith((".", "```")) and "# Bats" not in p[1:] for p in passages)


@pytest.mark.parametrize("who", ["tacet", "hybrid"])
def test_a_query_is_words_and_never_operators(who, papers, request):
    tacet = request.getfixturevalue(who)
    add(tacet, NAME, papers)
    queries = ["DEC-0054", '"invoices', "NOT invoices", "-invoices", "invoices AND", "x:(invoices*"]
    assert [found[0] for found in ask(tacet, NAME, *queries)] == ["billing.txt"] * len(queries)
    assert {"garden.txt", "minutes.pdf"} <= set(*ask(tacet, NAME, "apple AND ferry"))
    assert ask(tacet, NAME, '*"()') == [[]]


@pytest.mark.parametrize("who", ["tacet", "hybrid"])
def test_other_languages(who, tmp_path, request):
    tacet = request.getfixturevalue(who)
    texts, questions = {}, []
    for language, passages in LANGUAGES.items():
        texts |= {f"{language}-{n}": text for n, text in enumerate(passages)}
        questions += passages.values()
    add(tacet, NAME, write(tmp_path / "texts", texts))
    assert [found[:1] for found in ask(tacet, NAME, *questions)] == [[name] for name in texts]
    assert ask(tacet, NAME, "火山の噴火", "извержение вулкана", "ภูเขาไฟ") == [[]] * 3


def test_meaning_finds_what_words_do_not_and_nothing_else(hybrid, papers):
    add(hybrid, NAME, papers)
    assert ask(hybrid, NAME, "Which medicine did the doctor order?")[0][0] == "clinic.txt"
    said = hybrid.ok("corpus", "query", NAME, "Who painted the Mona Lisa?").stdout
    assert said == "Nothing relevant was found.\n"
    said = hybrid.ok("corpus", "query", NAME, "Which two Flemish masters painted Ghent?").stdout
    assert "a weak match" in said and said.endswith("Nothing relevant was found.\n")


def test_of_a_long_query_the_end_counts(hybrid, papers):
    add(hybrid, NAME, papers)
    (found,) = ask(hybrid, NAME, "ferry budget " * 500 + "é" + "antibiotics " * 350)
    assert found == ["clinic.txt"]
