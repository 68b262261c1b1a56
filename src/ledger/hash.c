#include "ledger/hash.h"

#include <blake3.h>
#include <sodium.h>
#include <string.h>

struct hash hash_of(struct slice s)
{
    /* Zeroing its two kilobytes first would show in the speed of verification. */
    blake3_hasher hasher __attribute__((uninitialized));
    struct hash out;
    blake3_hasher_init(&hasher);
    blake3_hasher_update(&hasher, s.p, s.n);
    blake3_hasher_finalize(&hasher, out.bytes, sizeof out.bytes);
    return out;
}

struct hash hash_keyed(struct hash key, struct slice s)
{
    blake3_hasher hasher __attribute__((uninitialized));
    struct hash out;
    blake3_hasher_init_keyed(&hasher, key.bytes);
    blake3_hasher_update(&hasher, s.p, s.n);
    blake3_hasher_finalize(&hasher, out.bytes, sizeof out.bytes);
    /* A text of one chunk never reaches the stack, which is most of the hasher. */
    sodium_memzero(&hasher,
                   s.n > BLAKE3_CHUNK_LEN ? sizeof hasher : offsetof(blake3_hasher, cv_stack));
    return out;
}

static struct hash hash_digest(struct hash key, const struct hash *digest)
{
    return hash_keyed(key, (struct slice){ digest->bytes, HASH_BYTES });
}

struct hash hash_content(struct hash key, struct slice text, struct hash *text_key_or_null)
{
    struct hash digest = hash_keyed((struct hash){ 0 }, text);
    struct hash text_key = hash_digest(key, &digest), hash = hash_digest(text_key, &digest);
    if (text_key_or_null)
        *text_key_or_null = text_key;
    explicit_bzero(&digest, sizeof digest);
    explicit_bzero(&text_key, sizeof text_key);
    return hash;
}

struct hash hash_disclosed(struct hash text_key, struct slice text)
{
    struct hash digest = hash_keyed((struct hash){ 0 }, text);
    return hash_digest(text_key, &digest);
}

bool hash_equal(struct hash a, struct hash b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

struct hex hex_of(struct hash hash)
{
    struct hex out = { 0 };
    for (size_t i = 0; i < HASH_BYTES; i++) {
        uint8_t high = hash.bytes[i] >> 4, low = hash.bytes[i] & 15;
        out.text[2 * i] = (char)(high + (high < 10 ? '0' : 'a' - 10));
        out.text[2 * i + 1] = (char)(low + (low < 10 ? '0' : 'a' - 10));
    }
    return out;
}

bool hash_from_hex(struct slice text, struct hash *out)
{
    *out = (struct hash){ 0 };
    return sodium_hex2bin(out->bytes, HASH_BYTES, (const char *)text.p, text.n, NULL, NULL, NULL) ==
               0 &&
           slice_equal(text, slice_of(hex_of(*out).text));
}

void base64_add(struct buf *out, struct slice bytes)
{
    size_t with_nul = sodium_base64_ENCODED_LEN(bytes.n, sodium_base64_VARIANT_ORIGINAL);
    sodium_bin2base64((char *)buf_room(out, with_nul), with_nul, bytes.p, bytes.n,
                      sodium_base64_VARIANT_ORIGINAL);
    buf_grew(out, with_nul - 1);
}

bool base64_read(struct slice text, uint8_t *out, size_t n)
{
    size_t got = 0;
    for (size_t i = 0; i < text.n; i++) /* libsodium 1.0.18 reads such a byte as a slash. */
        TRY(text.p[i] < 0x80);
    return sodium_base642bin(out, n, (const char *)text.p, text.n, NULL, &got, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           got == n;
}
