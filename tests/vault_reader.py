"""Reads a vault from docs/formats-vault.md alone, with none of tacet's code."""

import hashlib
import json
import struct
import unicodedata
from types import SimpleNamespace

from nacl import public, pwhash, secret


def checked(path, magic):
    data = path.read_bytes()
    assert data[:8] == magic and hashlib.blake2b(data[:-16], digest_size=16).digest() == data[-16:]
    return data[8:-16]


def master_key(state, passphrase=""):
    master = checked(state / "keys/master", b"tacetM1\n")
    passes, kibibytes, _, salt, nonce, wrapped = struct.unpack("<II32s16s24s48s", master)
    key = bytes(32)
    if passes:
        words = unicodedata.normalize("NFC", passphrase).encode()
        key = pwhash.argon2id.kdf(32, words, salt, passes, kibibytes * 1024)
    return public.PrivateKey(secret.SecretBox(key).decrypt(wrapped, nonce))


def object_keys(state, master, id):
    """The body's generation, and the keys of the log and of the body."""
    name = bytes(master.public_key)[:8].hex()
    data = checked(state / "keys" / id / name, b"tacetK1\n")
    keys = public.SealedBox(master).decrypt(data[8:])
    return int.from_bytes(data[:8], "little"), keys[:32], keys[32:64]


def log_key(state, master, id):
    return object_keys(state, master, id)[1]


def records(data, key):
    assert data[:8] == b"tacetV1\n"
    at = 8
    while at + 48 <= len(data) and any(data[at:]):
        length, inverse, nonce, tag = struct.unpack_from("<II24s16s", data, at)
        assert length ^ inverse == 0xFFFFFFFF
        text = data[at + 48 : at + 48 + length]
        if len(text) < length:
            return
        padded = secret.Aead(key).decrypt(text + tag, struct.pack("<Q", at), nonce)
        yield padded[: padded.rindex(0x80)]
        at += 48 + length


def transcript(state, id, passphrase=""):
    key = log_key(state, master_key(state, passphrase), id)
    data = (state / "vault/objects" / id / "log").read_bytes()
    return [json.loads(record) for record in records(data, key)]


def body(state, id, passphrase=""):
    generation, _, key = object_keys(state, master_key(state, passphrase), id)
    data = (state / "vault/objects" / id / f"body-{generation}").read_bytes()
    return b"".join(records(data, key))


def corpus_file(data, at):
    """One file of a corpus's body, and the offset of what follows it."""
    path, note, text, pages, chunks, width = struct.unpack_from("<6I", data, at)
    at, parts = at + 72, []
    for size in (12 * pages, 28 * chunks, width * chunks, path + 1, note + 1, text):
        parts.append(data[at : at + size])
        at += size
    pages, chunks, vectors, path, note, text = parts
    file = SimpleNamespace(path=path[:-1], note=note[:-1], text=text, chunks=[])
    file.pages = {n: text[a : a + size] for n, a, size in struct.iter_unpack("<3I", pages)}
    for i, (page, a, n, b, m, _, scale) in enumerate(struct.iter_unpack("<6If", chunks)):
        chunk = SimpleNamespace(page=page, text=text[a : a + n], heading=text[b : b + m])
        chunk.vector = [scale * v for v in struct.unpack_from(f"{width}b", vectors, i * width)]
        file.chunks.append(chunk)
    return file, at + -at % 8


def corpus(state, id, passphrase=""):
    """A corpus's settings, its files, and the bytes of its index."""
    data = body(state, id, passphrase)
    version, length, count = struct.unpack_from("<3Q", data)
    assert version == 1
    files, at = [], 24 + length
    for _ in range(count):
        file, at = corpus_file(data, at)
        files.append(file)
    return json.loads(data[24 : 24 + length]), files, data[at:]
