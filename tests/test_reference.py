"""Imported models, beside their publishers' own libraries. `pytest -s` shows the figures."""

import json
import os
import subprocess
import unicodedata

import gguf
import numpy as np
import pytest

import corpora
import vault_reader
from bench import peers
from harness import DEPS, Tacet
from test_fidelity import PASSAGE, PROMPTS, framed, logits
from test_models import registry
from test_models_import import imported, settings_of, tensors_of
from test_models_tokens import PUBLISHED, TEXTS, token_ids

pytestmark = pytest.mark.reference

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDERS = {
    "sentence-transformers/all-MiniLM-L6-v2": ["", ""],
    "intfloat/e5-small-v2": ["query: ", "passage: "],
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": ["", ""],
}


def published(repository):
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "model.safetensors"]
    return snapshot_download(repository, allow_patterns=wanted, cache_dir=PUBLISHED)


def publishers_ids(folder):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return lambda text: tokenizer.encode(text).ids


def publishers_logits(folder, sequences):
    import torch
    from transformers import AutoModelForCausalLM

    original = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return np.array([original(torch.tensor([ids])).logits[0, -1].numpy() for ids in sequences])


@pytest.fixture(scope="module")
def pull(tmp_path_factory):
    """Imports afresh, so that the files are this build's."""
    tacet = Tacet(tmp_path_factory.mktemp("reference"))

    def path_of(name):
        tacet.ok("model", "pull", name, timeout=900)
        models = tacet.json("model", "list")["models"]
        return next(model["model_path"] for model in models if model["name"] == name)

    return path_of


def test_chat_token_ids(pull):
    file, ids = pull(f"{CHAT}:Q8_0"), publishers_ids(published(CHAT))
    for text in TEXTS.values():
        assert token_ids(file, framed(text)) == ids(framed(text)), text


def log_softmax(values):
    return values - np.logaddexp.reduce(values.astype(np.float64), axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("quantization", "limit"), [("F32", 1e-4), ("Q8_0", 0.05), ("Q4_K_M", 0.3)]
)
def test_chat_logits(pull, quantization, limit):
    file, folder = pull(f"{CHAT}:{quantization}"), published(CHAT)
    texts = [*map(framed, [*PROMPTS, PASSAGE]), TEXTS["python"], TEXTS["russian"]]
    theirs = publishers_logits(folder, map(publishers_ids(folder), texts))
    ours = np.array([logits(file, "library", text) for text in texts])
    p, q = log_softmax(theirs), log_softmax(ours)
    divergence = (np.exp(p) * (p - q)).sum(axis=1).max()
    same = (ours.argmax(axis=1) == theirs.argmax(axis=1)).sum()
    print(f"\n{quantization}: logits within {np.abs(ours - theirs).max():.3f}", end=", ")
    print(f"KL {divergence:.1e}, same first choice {same} of {len(texts)}")
    assert divergence < limit


@pytest.mark.parametrize("quantization", ["Q8_0", "Q4_K_M"])
def test_quantized_weights_equal_llama_quantizes(pull, tmp_path, quantization):
    command = [DEPS / "llama/bin/llama-quantize", pull(f"{CHAT}:F32"), tmp_path / "q", quantization]
    subprocess.run(command, check=True, capture_output=True)
    ours, theirs = tensors_of(pull(f"{CHAT}:{quantization}")), tensors_of(tmp_path / "q")
    assert [name for name in theirs if not np.array_equal(ours[name].data, theirs[name].data)] == []


def test_ollama_makes_the_same_model(tacet, pull, tmp_path):
    program, port = DEPS / "ollama/bin/ollama", peers.free_port()
    if not program.exists():
        pytest.skip("'scripts/setup bench' installs Ollama")
    subprocess.run(["cp", "-rL", published(CHAT), tmp_path / "source"], check=True)
    (tmp_path / "Modelfile").write_text("FROM ./source\n")
    env = {**os.environ, "HOME": str(tmp_path), "OLLAMA_MODELS": str(tmp_path / "store")}
    env |= {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    with peers.serving([program, "serve"], port, "/api/version", env):
        command = [program, "create", "peer"]
        subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True)
    tacet.ok("model", "add", "ollama:peer", env=env)
    files = pull(f"{CHAT}:F32"), registry(tacet)[0]["file"]

    ours, theirs = map(tensors_of, files)
    assert ours.keys() == theirs.keys()
    difference = max(
        np.abs(ours[name].data - gguf.dequantize(tensor.data, tensor.tensor_type)).max()
        for name, tensor in theirs.items()
    )
    print(f"\n{len(ours)} tensors within {difference:.1e} of Ollama's")
    assert difference <= 2**-24  # The smallest step of F16.
    ours, theirs = map(settings_of, files)
    keys = [key for key in ours if key in theirs and key.startswith("llama.")]
    keys += ["tokenizer.ggml.tokens", "tokenizer.ggml.merges", "tokenizer.ggml.eos_token_id"]
    assert len(keys) > 10 and [key for key in keys if ours[key] != theirs[key]] == []


def prepared(settings, text):
    """libllama's WordPiece neither drops combining marks nor splits Hangul, as BERT's does."""
    if settings["tokenizer.ggml.model"] != "bert":
        return text
    return "".join(c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")


@pytest.mark.parametrize("repository", EMBEDDERS)
def test_embedder_token_ids(pull, repository):
    file, ids = pull(f"{repository}:Q8_0"), publishers_ids(published(repository))
    settings = settings_of(file)
    differing = [name for name, text in TEXTS.items() if token_ids(file, text) != ids(text)]
    print(f"\n{repository}: as typed, ids differ for {differing}")
    assert set(differing) <= {"combining", "arabic", "hindi", "korean"}
    for name, text in TEXTS.items():
        if prepared(settings, text) != text or name in differing:
            assert token_ids(file, prepared(settings, text)) == ids(text), name


def embeddings(file, texts):
    """From llama-server, since llama-embedding often exits before it has printed everything."""
    with peers.llama_server(file, "--embedding", "--parallel", 1) as server:
        reply = server.post("/v1/embeddings", {"input": texts})
    return np.array([item["embedding"] for item in reply["data"]])


@pytest.mark.parametrize(("quantization", "least"), [("F32", 0.9999), ("Q8_0", 0.998)])
@pytest.mark.parametrize("repository", EMBEDDERS)
def test_embedder_vectors(pull, repository, quantization, least):
    from sentence_transformers import SentenceTransformer

    file = pull(f"{repository}:{quantization}")
    settings, original = settings_of(file), SentenceTransformer(published(repository), device="cpu")
    prefixes = [settings[f"tacet.embedding.{kind}_prefix"] for kind in ("query", "passage")]
    assert prefixes == EMBEDDERS[repository]
    assert settings["bert.context_length"] == original.max_seq_length

    texts = [prefixes[1] + text for text in [*TEXTS.values(), PASSAGE]]
    ours = embeddings(file, [prepared(settings, text) for text in texts])
    cosine = (ours * original.encode(texts, normalize_embeddings=True)).sum(axis=1).min()
    print(f"\n{repository}:{quantization}: lowest cosine {cosine:.6f}")
    assert cosine > least


@pytest.mark.parametrize("repository", EMBEDDERS)
def test_a_corpus_holds_the_publishers_vectors(tacet, pull, tmp_path, repository):
    """After our kernels, the weights in Q8_0 and the vectors in bytes."""
    from sentence_transformers import SentenceTransformer

    tacet.ok("model", "add", pull(f"{repository}:Q8_0"))
    folder = corpora.write(tmp_path / "texts", TEXTS | {"passage": PASSAGE})
    id = corpora.add(tacet, "texts", folder).id
    chunks = [chunk for file in vault_reader.corpus(tacet.home, id)[1] for chunk in file.chunks]
    texts = [EMBEDDERS[repository][1] + corpora.passage(chunk) for chunk in chunks]
    original = SentenceTransformer(published(repository), device="cpu")
    ours = np.array([chunk.vector for chunk in chunks])
    ours /= np.linalg.norm(ours, axis=1, keepdims=True)
    cosines = (ours * original.encode(texts, normalize_embeddings=True)).sum(axis=1)
    print(f"\n{repository}: lowest cosine {cosines.min():.5f}, mean {cosines.mean():.5f}")
    assert len(chunks) > len(TEXTS) and cosines.min() > 0.998


def trained_tokenizer(kind):
    """A small tokenizer in the manner of a family of models."""
    from tokenizers import Regex, Tokenizer, models, normalizers, trainers
    from tokenizers import pre_tokenizers as cut

    def words_and(numbers):
        pattern = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|" + numbers
        pattern += r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        as_bytes = cut.ByteLevel(add_prefix_space=False, use_regex=False)
        return cut.Sequence([cut.Split(Regex(pattern), "isolated"), as_bytes])

    pieces = kind in ("llama2", "metaspace")
    tokenizer = Tokenizer(models.BPE(byte_fallback=pieces, ignore_merges=kind == "llama3"))
    if kind == "llama2":
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
    else:
        tokenizer.pre_tokenizer = {
            "gpt2": cut.ByteLevel(add_prefix_space=False),
            "llama3": words_and(r"\p{N}{1,3}"),
            "dbrx": words_and(r"\p{N}{1,3}"),
            "qwen2": words_and(r"\p{N}"),
            "metaspace": cut.Metaspace(prepend_scheme="first", split=False),
        }[kind]
    special = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256 * pieces)]
    alphabet = [] if pieces else cut.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=900, special_tokens=special, initial_alphabet=alphabet, max_token_length=6
    )
    tokenizer.train_from_iterator([PASSAGE, *list(TEXTS.values())[:9]], trainer)
    saved = json.loads(tokenizer.to_str())
    return saved | {"added_tokens": saved["added_tokens"][:3]}


LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 32}
LLAMA3_ROPE |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 500.0}
VARIANTS = {
    "gpt2": {"tie_word_embeddings": True},
    "llama3": {"rope_parameters": LLAMA3_ROPE, "num_key_value_heads": 2},
    "dbrx": {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e4}},
    "qwen2": {"head_dim": 32},
    "llama2": {},
    "metaspace": {"num_key_value_heads": 1},
}


@pytest.mark.parametrize("kind", VARIANTS)
def test_other_tokenizers_and_settings_on_random_weights(tacet, tmp_path, kind):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(1)
    folder, shape = tmp_path / kind, {"hidden_size": 64, "intermediate_size": 96, "vocab_size": 912}
    shape |= {"num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.15}
    original = LlamaForCausalLM(LlamaConfig(**shape, **VARIANTS[kind]))
    original.save_pretrained(folder, max_shard_size="200KB")
    (folder / "tokenizer.json").write_text(json.dumps(trained_tokenizer(kind)))
    file, ids = imported(tacet, f"{folder}:F32"), publishers_ids(folder)
    for text in TEXTS.values():
        assert token_ids(file, f"<s>{text}</s>") == ids(f"<s>{text}</s>"), text
    theirs = publishers_logits(folder, [ids(f"<s>{PASSAGE}")])[0]
    difference = np.abs(logits(file, "library", f"<s>{PASSAGE}") - theirs).max()
    print(f"\n{kind}: logits within {difference:.4f}, of a spread of {theirs.std():.2f}")
    assert difference < 0.05
