/* 32-byte hashes, and their text. */
#pragma once

#include "base/bytes.h"

enum { HASH_BYTES = 32, HASH_DIGITS = 2 * HASH_BYTES };

struct hash {
    uint8_t bytes[HASH_BYTES];
};

struct hex {
    char text[HASH_DIGITS + 1];
};

/* BLAKE3, without a key. */
struct hash hash_of(struct slice s);
struct hash hash_keyed(struct hash key, struct slice s);
/* How the ledger names a text. Each text has a key of its own, so that one can be disclosed without
 * `key`; hash_disclosed() then gives the same hash. */
struct hash hash_content(struct hash key, struct slice text, struct hash *text_key_or_null);
struct hash hash_disclosed(struct hash text_key, struct slice text);
bool hash_equal(struct hash a, struct hash b);
/* In lower case. */
struct hex hex_of(struct hash hash);
/* False unless `text` is exactly what hex_of() writes. */
bool hash_from_hex(struct slice text, struct hash *out);
/* Base64 with padding. */
void base64_add(struct buf *out, struct slice bytes);
/* False unless `text` decodes to exactly `n` bytes. */
bool base64_read(struct slice text, uint8_t *out, size_t n);
