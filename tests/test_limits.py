"""Stated limits, and guards against a broken embedder, that no other file reaches."""

import struct

import gguf
import numpy as np
import pytest

import corpora
from corpora import NAME, add
from documents import extract
from hub_mock import mock_hub  # noqa: F401
from test_models_import import INDEX, WEIGHTS, changed, config, encoded, toy_bert, toy_llama
from toy_model import KIND, WIDTH, write

MIB = 1 << 20


def test_a_prompt_far_past_the_window_is_refused_from_a_rough_count(tacet, toy):
    message = f"the prompt is about {4 * MIB} tokens and the window is 4096"
    tacet.fails(2, message, "run", "--model", toy, input="x" * (4 * MIB))


def test_a_long_prompt_that_just_fits_is_not_refused(tacet, tmp_path):
    tokens = {"x" * 2**n: KIND.NORMAL for n in range(8)}
    model = write(tmp_path / "long.gguf", special=tokens, window=1024)
    tacet.ok("run", "--model", model, input="x" * 128 * 990)


def test_a_long_run_of_combining_marks_is_parted(tmp_path):
    (tmp_path / "marks").write_text("x" + "\u0301\u0316" * 150_000)
    runs = extract(tmp_path / "marks")["marks"].text[1:].split("\u034f")
    assert runs == ["\u0316" * 15 + "\u0301" * 15] * 10_000


@pytest.mark.parametrize(
    ("key", "most"),
    [("num_hidden_layers", 500), ("vocab_size", 2_097_152), ("hidden_size", 262_144)],
)
def test_the_shape_of_an_import(tacet, toy, tmp_path, key, most):
    files = encoded(changed(toy_llama(toy), config(**{key: most + 1})))
    folder = corpora.write(tmp_path / "toy", files)
    tacet.fails(2, f"{key} must be a whole number from 1 to {most}", "model", "add", folder)


@pytest.mark.parametrize(("name", "most"), [(WEIGHTS, 16), (INDEX, 16), ("tokenizer.json", 128)])
def test_the_files_of_an_import(tacet, toy, tmp_path, name, most):
    folder = corpora.write(tmp_path / "toy", encoded(toy_llama(toy)))
    with open(folder / name, "wb") as file:
        file.write(struct.pack("<Q", most * MIB + 1))
        file.truncate(most * MIB + 9)
    result = tacet.fails(2, f"larger than the limit of {most} MiB", "model", "add", folder)
    assert name in result.stderr


def test_the_connections_for_one_file(tacet, hub, toy):
    hub.files, hub.cuts = {"toy-Q4_K_M.gguf": toy.read_bytes()}, [100] * 20
    tacet.fails(1, "20 connections broke", "model", "pull", "Acme/Toy")
    tacet.ok("model", "pull", "Acme/Toy")
    assert [start for _, start in hub.downloads()] == list(range(0, 2001, 100))


def test_only_the_end_of_a_query_counts(tacet, papers):
    add(tacet, NAME, papers, "--no-ocr")
    within, past = (f"Postgres{' ' * (size - 14)}apples" for size in (4000, 4008))
    found = corpora.ask(tacet, NAME, within, past)
    assert [sorted(names) for names in found] == [["billing.txt", "garden.txt"], ["garden.txt"]]


def add_embedder(tacet, folder, changes):
    """Imports a toy embedder, and gives its file."""
    tacet.ok("model", "add", f"{corpora.write(folder, encoded(changed(toy_bert(), changes)))}:F32")
    return tacet.json("model", "list")["models"][-1]["model_path"]


def test_an_embedder_that_gives_every_text_one_vector(tacet, papers, tmp_path):
    flat = {"encoder.layer.0.output.LayerNorm.weight": np.zeros(WIDTH, np.float32)}
    window = {"sentence_bert_config.json": {"max_seq_length": 32}}
    add_embedder(tacet, tmp_path / "flat", {WEIGHTS: flat, **window})
    tacet.fails(2, "does not tell texts apart", "corpus", "add", NAME, papers)


def test_an_embedder_with_too_small_a_window(tacet, papers, tmp_path):
    add_embedder(tacet, tmp_path / "small", {})
    tacet.fails(2, "of a size that cannot be used", "corpus", "add", NAME, papers)


def test_an_embedder_that_gives_nan_changes_nothing(tacet, papers, tmp_path):
    add(tacet, NAME, papers / "garden.txt")
    window = {"sentence_bert_config.json": {"max_seq_length": 32}}
    path = add_embedder(tacet, tmp_path / "nan", window)
    for tensor in gguf.GGUFReader(path, "r+").tensors:
        if tensor.name == "blk.0.layer_output_norm.bias":
            tensor.data[0] = np.nan
    tacet.fails(1, "failed to evaluate the embedding model", "corpus", "add", NAME, papers)
    assert corpora.files(tacet, NAME) == {"garden.txt": "read"}
