"""Tiny GGUF models that say exactly what a test tells them to, whatever they are asked.

Prompts are tokenized a byte at a time. The layer computes, so the KV cache fills as in a real
model, but its output is zero: the next token depends on the last one alone.
"""

import gguf
import numpy as np

WIDTH = 64
CHATML = "{{ '<|im_start|>' + message['role'] }}"
WORDS = ("The", " toy", " model", " has", " spoken", " its", " lines", ".")
ANSWER = "".join(WORDS)
KIND = gguf.TokenType


def write(path, says=WORDS, *, forever=False, window=4096, template=CHATML, special=None):
    """`says` has one distinct token in each item: text, or a single byte.

    `special` gives the type of further tokens, or another type to one that is there.
    """
    kinds = {"<unk>": KIND.UNKNOWN, "<s>": KIND.CONTROL, "</s>": KIND.CONTROL}
    kinds |= {f"<0x{byte:02X}>": KIND.BYTE for byte in range(256)}
    kinds |= {"▁": KIND.NORMAL, "<|im_start|>": KIND.CONTROL, "<|im_end|>": KIND.CONTROL}
    script = [f"<0x{s[0]:02X}>" if isinstance(s, bytes) else s.replace(" ", "▁") for s in says]
    kinds |= {name: KIND.NORMAL for name in script if name not in kinds} | (special or {})
    ids = {name: number for number, name in enumerate(kinds)}
    assert len(set(script)) == len(script) < WIDTH

    random = np.random.default_rng(1)
    embedding = random.normal(0, 0.01, (len(ids), WIDTH)).astype(np.float32)
    output = np.zeros_like(embedding)
    embedding[:, 0] = 1
    for place, name in enumerate([*script, script[0] if forever else "<|im_end|>"]):
        output[ids[name], place] = 10
    for place, name in enumerate(script, 1):
        embedding[ids[name], [0, place]] = 0, 1

    file = gguf.GGUFWriter(path, "llama")
    file.add_context_length(window)
    file.add_embedding_length(WIDTH)
    file.add_feed_forward_length(WIDTH)
    file.add_block_count(1)
    file.add_head_count(1)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_tokenizer_model("llama")
    file.add_token_list(list(kinds))
    file.add_token_types(list(kinds.values()))
    file.add_token_scores([0.0] * len(kinds))
    file.add_add_bos_token(False)
    file.add_add_space_prefix(False)
    file.add_eos_token_id(ids["<|im_end|>"])
    if template:
        file.add_chat_template(template)
    tensors = {"token_embd": embedding, "output": output}
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[name] = np.ones(WIDTH)
    for name in ("attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"):
        tensors[f"blk.0.{name}"] = random.normal(0, 0.1, (WIDTH, WIDTH))
    for name in ("attn_output", "ffn_down"):
        tensors[f"blk.0.{name}"] = np.zeros((WIDTH, WIDTH))
    for name, tensor in tensors.items():
        file.add_tensor(f"{name}.weight", tensor.astype(np.float32))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
    path.chmod(0o644)
    return path
