"""The import of safetensors, on tiny models."""

import hashlib
import json
import random
import re
import struct

import gguf
import numpy as np
import pytest

from test_models import answer, registry, stored
from toy_model import ANSWER, CHATML, KIND, WIDTH

LLAMA_NAMES = {
    "token_embd": "model.embed_tokens",
    "output": "lm_head",
    "output_norm": "model.norm",
    "blk.0.attn_norm": "model.layers.0.input_layernorm",
    "blk.0.ffn_norm": "model.layers.0.post_attention_layernorm",
    "blk.0.attn_output": "model.layers.0.self_attn.o_proj",
    **{f"blk.0.attn_{x}": f"model.layers.0.self_attn.{x}_proj" for x in "qkv"},
    **{f"blk.0.ffn_{x}": f"model.layers.0.mlp.{x}_proj" for x in ("gate", "up", "down")},
}
SHAPE = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1}
WEIGHTS, INDEX, QUERY = "model.safetensors", "model.safetensors.index.json", "blk.0.attn_q.weight"
NORM, SENTENCE = "model.norm.weight", "config_sentence_transformers.json"


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def settings_of(path):
    return {name: field.contents() for name, field in gguf.GGUFReader(path).fields.items()}


def safetensors(tensors, dtype="F32"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        raw = gguf.quantize(values, gguf.GGMLQuantizationType[dtype]).tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def toy_llama(toy):
    """What a publisher would ship for the toy model: JSON as dicts, and weights as arrays."""
    settings, weights = settings_of(toy), {}
    tokens = settings["tokenizer.ggml.tokens"]
    for name, tensor in tensors_of(toy).items():
        values = np.array(tensor.data)
        if "attn_q" in name or "attn_k" in name:
            values = np.concatenate([values[0::2], values[1::2]])
        weights[LLAMA_NAMES[name.removesuffix(".weight")] + ".weight"] = values
    added = [
        {"id": number, "content": tokens[number], "special": True}
        for number, kind in enumerate(settings["tokenizer.ggml.token_type"])
        if kind == KIND.CONTROL
    ]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    return {
        "config.json": SHAPE
        | {"architectures": ["LlamaForCausalLM"], "num_attention_heads": 1}
        | {"vocab_size": len(tokens)},
        "tokenizer.json": {
            "added_tokens": added,
            "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
            "model": {"type": "BPE", "byte_fallback": True, "vocab": vocabulary, "merges": []},
        },
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "chat_template": CHATML},
        WEIGHTS: weights,
    }


def toy_bert():
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        *(f"[unused{n}]" for n in range(100)),
        "owl",
        "##s",
    ]
    rows = {"word": len(tokens), "position": 32, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, WIDTH) for name, n in rows.items()}
    parts = [f"attention.self.{name}" for name in ("query", "key", "value")]
    parts += ["attention.output.dense", "intermediate.dense", "output.dense"]
    parts += ["attention.output.LayerNorm", "output.LayerNorm"]
    for part in ["embeddings.LayerNorm", *(f"encoder.layer.0.{part}" for part in parts)]:
        shapes[f"{part}.weight"] = WIDTH if "LayerNorm" in part else (WIDTH, WIDTH)
        shapes[f"{part}.bias"] = WIDTH
    draw = np.random.default_rng(1).standard_normal
    return {
        "config.json": SHAPE
        | {"architectures": ["BertModel"], "num_attention_heads": 2}
        | {"vocab_size": len(tokens), "max_position_embeddings": 32},
        "tokenizer.json": {
            "added_tokens": [{"id": n, "content": tokens[n], "special": True} for n in range(4)],
            "normalizer": {"type": "BertNormalizer"},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
            "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
            | {"vocab": {token: number for number, token in enumerate(tokens)}},
        },
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True},
        "sentence_bert_config.json": {"max_seq_length": 16},
        WEIGHTS: {name: draw(shape, np.float32) for name, shape in shapes.items()},
    }


def sharded(files):
    weights = files.pop(WEIGHTS)
    places = {name: f"part-{number % 3}.safetensors" for number, name in enumerate(weights)}
    for file in sorted(set(places.values())):
        files[file] = {name: weights[name] for name in weights if places[name] == file}
    return files | {INDEX: {"weight_map": places}}


def encoded(files):
    def encode(name, content):
        if isinstance(content, bytes):
            return content
        is_weights = name.endswith(".safetensors")
        return safetensors(content) if is_weights else json.dumps(content, indent=1).encode()

    return {name: encode(name, content) for name, content in files.items() if content is not None}


def changed(value, changes):
    """Merges dicts at every depth."""
    if not isinstance(value, dict) or not isinstance(changes, dict):
        return changes
    return value | {key: changed(value.get(key), change) for key, change in changes.items()}


@pytest.fixture
def llama(toy):
    return toy_llama(toy)


@pytest.fixture
def save(tmp_path):
    def write(files, name="toy"):
        for path, content in encoded(files).items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_bytes(content)
        return tmp_path / name

    return write


def imported(tacet, spec):
    tacet.ok("model", "add", spec)
    entry = registry(tacet)[-1]
    return tacet.home / "models" / entry["folder"] / entry["file"]


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16"])
def test_every_weight_arrives_in_its_place(tacet, toy, llama, save, dtype):
    llama[WEIGHTS] = safetensors(llama[WEIGHTS], dtype)
    made, kind = tensors_of(imported(tacet, f"{save(llama)}:f32")), gguf.GGMLQuantizationType[dtype]
    assert made.keys() == tensors_of(toy).keys()
    for name, tensor in tensors_of(toy).items():
        assert (made[name].data == gguf.dequantize(gguf.quantize(tensor.data, kind), kind)).all()


@pytest.mark.parametrize(("suffix", "kind"), [("", "Q8_0"), (":Q4_0", "Q4_0"), ("/:bf16", "BF16")])
def test_a_folder_is_imported_answers_and_is_removed(tacet, llama, save, suffix, kind):
    folder = save(llama)
    file = imported(tacet, f"{folder}{suffix}")
    assert stored(tacet) == [file] and tensors_of(file)[QUERY].tensor_type.name == kind
    hashes = {record["path"]: record["sha256"] for record in registry(tacet)[0]["source"]["files"]}
    assert hashes == {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in folder.iterdir()}
    assert answer(tacet) == ANSWER
    assert f"toy:{kind} and deleted" in tacet.ok("model", "remove", "toy").stderr
    assert not file.parent.exists() and (folder / WEIGHTS).exists()


def test_shards_and_files_saved_by_an_editor_give_the_same_model(tacet, llama, save):
    llama["chat_template.jinja"] = CHATML.encode() + b"\n{{ eos_token }}\n"
    plain = imported(tacet, save(llama, "a/toy")).read_bytes()
    files = encoded(sharded(llama))
    for name in files:
        if not name.endswith(".safetensors"):
            files[name] = b"\xef\xbb\xbf" + files[name].replace(b"\n", b"\r\n")
    assert imported(tacet, save(files, "b/toy")).read_bytes() == plain


def test_an_embedder_is_described_by_its_file(tacet, save):
    file = imported(tacet, save(toy_bert()))
    settings, tensors = settings_of(file), tensors_of(file)
    assert settings["tokenizer.ggml.tokens"][-2:] == ["▁owl", "s"]
    assert settings["bert.pooling_type"] == gguf.PoolingType.MEAN
    assert settings["bert.context_length"] == 16
    for name in ("position_embd.weight", "token_types.weight"):
        assert tensors[name].tensor_type.name == "F32"
    listing = tacet.json("model", "list")
    assert listing["models"][0]["embedder"] and listing["default_model_id"] is None


@pytest.mark.parametrize(
    ("name", "files", "prefixes"),
    [
        ("toy", {}, ["", ""]),
        ("toy", {SENTENCE: {"prompts": {"query": "Q ", "passage": "P "}}}, ["Q ", "P "]),
        ("toy", {SENTENCE: {"prompts": {"x": "X "}, "default_prompt_name": "x"}}, ["X ", "X "]),
        ("e5-small", {SENTENCE: {"prompts": {"query": "Q ", "document": ""}}}, ["Q ", ""]),
        ("Multilingual-E5-base", {}, ["query: ", "passage: "]),
        (
            "toy",
            {"README.md": b'# Each input text should start with "query: " or "passage: ".'},
            ["query: ", "passage: "],
        ),
    ],
)
def test_an_embedders_prefixes_are_recorded(tacet, save, name, files, prefixes):
    settings = settings_of(imported(tacet, save(toy_bert() | files, name)))
    assert [settings[f"tacet.embedding.{x}_prefix"] for x in ("query", "passage")] == prefixes


def config(**settings):
    return {"config.json": settings}


def tokenizer(**settings):
    return {"tokenizer.json": settings}


ONES = np.ones(WIDTH, np.float32)
LLAMA_REFUSALS = {
    "architecture MambaForCausalLM": config(architectures=["MambaForCausalLM"]),
    "attention_bias = true; pull a GGUF repository": config(attention_bias=True),
    "quantization_config": config(quantization_config={"bits": 4}),
    "auto_map": config(auto_map={"AutoModel": "own.Model"}),
    "rope_scaling of type 'yarn'": config(rope_scaling={"type": "yarn", "factor": 4}),
    "hidden_size must be a whole number": config(hidden_size=-1),
    "rms_norm_eps must be a number": config(rms_norm_eps="small"),
    "head_dim must be even": config(head_dim=63),
    "shape that config.json implies": config(intermediate_size=32),
    "lack the tensor model.layers.1": config(num_hidden_layers=2),
    "but vocab_size is 9": config(vocab_size=9),
    "eos_token_id is not in": config(eos_token_id=[9999]),
    "more than 3 values of eos_token_id": config(eos_token_id=[4, 5, 6]),
    "no config.json": {"config.json": None},
    "config.json is not JSON": {"config.json": b"{"},
    "has no tokenizer.json": {"tokenizer.json": None},
    "this tokenizer (NFKC": tokenizer(normalizer={"type": "NFKC"}),
    "makes no token": tokenizer(model={"merges": ["x y"]}),
    "no token <0x00>": tokenizer(added_tokens=[{"id": 3, "content": "x"}]),
    "'<s>' twice": tokenizer(added_tokens=[{"id": 0, "content": "<s>"}]),
    "lstrip = true": tokenizer(added_tokens=[{"id": 1, "content": "<s>", "lstrip": True}]),
    "names no eos_token": {"tokenizer_config.json": {"eos_token": None}},
    "model.safetensors is missing": {WEIGHTS: None},
    "git lfs pull": {WEIGHTS: b"version https://git-lfs.github.com/spec/v1\n"},
    "the tensor extra.weight": {WEIGHTS: {"extra.weight": ONES}},
    "not a finite number": {WEIGHTS: {NORM: ONES * np.nan}},
    "too large for q8_0": {
        WEIGHTS: {"model.layers.0.mlp.up_proj.weight": np.outer(ONES, ONES * 1e30)}
    },
    "not beside it": {INDEX: {"weight_map": {NORM: "../toy/model.safetensors"}}},
    "more than 500 files": {INDEX: {"weight_map": {n: f"{n}" for n in range(501)}}},
    "stored twice": {
        INDEX: {"weight_map": {"a": WEIGHTS, "b": "b.safetensors"}},
        "b.safetensors": {NORM: ONES},
    },
}
BERT_REFUSALS = {
    "not an embedder": {"1_Pooling/config.json": None},
    "pooling_mode_max_tokens = true": {"1_Pooling/config.json": {"pooling_mode_max_tokens": True}},
    "pooling by both": {"1_Pooling/config.json": {"pooling_mode_cls_token": True}},
    "the module models.Dense": {"modules.json": [{"type": "models.Dense"}]},
    "lowercase=false": tokenizer(normalizer={"lowercase": False}),
    "adds no first token": tokenizer(post_processor=None),
    "no token for unknown text": tokenizer(model={"unk_token": None}),
    "must divide hidden_size": config(num_attention_heads=3),
}


@pytest.mark.parametrize("cause", [*LLAMA_REFUSALS, *BERT_REFUSALS])
def test_what_is_not_carried_over_is_refused_by_name(tacet, llama, save, cause):
    files = llama if cause in LLAMA_REFUSALS else toy_bert()
    folder = save(changed(files, (LLAMA_REFUSALS | BERT_REFUSALS)[cause]))
    tacet.fails(2, cause, "model", "add", folder)
    assert not registry(tacet) and not list((tacet.home / "models").glob("*-toy*"))


def test_an_unknown_quantization_is_refused(tacet, llama, save):
    tacet.fails(2, "choose one of: F32", "model", "add", f"{save(llama)}:IQ1_S")
    tacet.fails(2, "not a quantization", "model", "add", f"{save(llama)}:a b")


def damaged(whole, draw):
    """Cuts the file, or changes the length, a byte or a value of its header."""
    end = 8 + struct.unpack_from("<Q", whole)[0]
    way, at = draw.randrange(5), draw.randrange(8, end)
    if way == 0:
        return whole[: draw.choice([at % 8, at, draw.randrange(end, len(whole))])]
    if way == 1:
        return struct.pack("<Q", draw.choice([0, at, len(whole), 2**63, 2**64 - 1])) + whole[8:]
    if way == 2:
        return whole[:at] + draw.randbytes(1) + whole[at + 1 :]
    value = draw.choice(list(re.finditer(rb'(?<=[\[ ])\d+|"F32"|\[.*?\]', whole[8:end])))
    other = draw.choice([b"-1", b"0", b"1e99", b"null", b"[]", b'"I8"', b"%d" % (2**64 - 1)])
    header = whole[8 : 8 + value.start()] + other + whole[8 + value.end() : end]
    return struct.pack("<Q", len(header)) + header + whole[end:]


def test_a_damaged_shard_is_named_or_changes_nothing(tacet, llama, save):
    files, draw, refused = encoded(sharded(llama)), random.Random(1), 0
    file = imported(tacet, save(files))
    sound = file.read_bytes()
    for _ in range(30):
        name = f"part-{draw.randrange(3)}.safetensors"
        result = tacet("model", "add", save(files | {name: damaged(files[name], draw)}))
        if result.returncode:
            assert result.returncode == 2, result.stderr
            assert name in result.stderr or "lack the tensor" in result.stderr
            refused += 1
        assert stored(tacet) == [file] and file.read_bytes() == sound
    assert refused > 20
