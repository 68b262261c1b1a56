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
    blake3_hasher hasher;
    struct hash out;
    blake3_hasher_init_keyed(&hasher, key.bytes);
    blake3_hasher_update(&hasher, s.p, s.n);
    blake3_hasher_finalize(&hasher, out.bytes, sizeof out.bytes);
    sodium_memzero(&hasher, sizeof hasher);
    return out;
}

bool hash_equal(struct hash a, struct hash b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

struct hex hex_of(struct hash hash)
{
    struct hex out;
    sodium_bin2hex(out.text, sizeof out.text, hash.bytes, sizeof hash.bytes);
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
    return sodium_base642bin(out, n, (const char *)text.p, text.n, NULL, &got, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           got == n;
}
