"""Reads a vault from docs/formats-vault.md alone, with none of tacet's code."""

import hashlib
import json
import struct
import unicodedata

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


def log_key(state, master, id):
    name = bytes(master.public_key)[:8].hex()
    sealed = checked(state / "keys" / id / name, b"tacetK1\n")[8:]
    return public.SealedBox(master).decrypt(sealed)[:32]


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
