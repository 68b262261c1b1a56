#include "ledger/tree.h"

/* OpenSSL's newer interface takes milliseconds to start, and allocates for each hash. libsodium's
 * SHA-256 does not use the processor's instructions for it. */
#define OPENSSL_API_COMPAT 0x10101000L
#include <openssl/sha.h>
#include <unistd.h>

static struct hash tagged_sha256(uint8_t tag, const void *bytes, size_t n)
{
    SHA256_CTX state;
    struct hash out;
    SHA256_Init(&state);
    SHA256_Update(&state, &tag, 1);
    SHA256_Update(&state, bytes, n);
    SHA256_Final(out.bytes, &state);
    return out;
}

struct hash tree_leaf(struct slice line)
{
    return tagged_sha256(0, line.p, line.n);
}

static struct hash parent(struct hash left, struct hash right)
{
    return tagged_sha256(1, (struct hash[]){ left, right }, 2 * sizeof left);
}

void span_add(struct span *span, struct subtree next, struct buf *made)
{
    for (;; span->count--) {
        if (made)
            buf_add(made, (struct slice){ next.hash.bytes, HASH_BYTES });
        if (!span->count || next.index % 2 == 0 || span->parts[span->count - 1].level != next.level)
            break;
        next = (struct subtree){ next.level + 1, next.index / 2,
                                 parent(span->parts[span->count - 1].hash, next.hash) };
    }
    span->parts[span->count++] = next;
}

void span_join(struct span *span, const struct span *next)
{
    for (size_t i = 0; i < next->count; i++)
        span_add(span, next->parts[i], NULL);
}

struct hash span_root(const struct span *span)
{
    struct hash root;
    if (!span->count) {
        SHA256((const uint8_t *)"", 0, root.bytes);
        return root;
    }
    root = span->parts[span->count - 1].hash;
    for (size_t i = span->count - 1; i--;)
        root = parent(span->parts[i].hash, root);
    return root;
}

int64_t tree_file_bytes(int64_t size)
{
    return HASH_BYTES * (2 * size - __builtin_popcountll((uint64_t)size));
}

bool tree_file_span(int fd, int64_t from, int64_t to, struct span *out)
{
    for (out->count = 0; from < to;) {
        struct subtree part = { 0 };
        while (from % (2LL << part.level) == 0 && from + (2LL << part.level) <= to)
            part.level++;
        part.index = from >> part.level;
        from += 1LL << part.level;
        /* A subtree's hash lies `level` places after that of its last leaf. */
        off_t at = tree_file_bytes(from - 1) + part.level * HASH_BYTES;
        TRY(pread(fd, part.hash.bytes, HASH_BYTES, at) == HASH_BYTES);
        out->parts[out->count++] = part;
    }
    return true;
}

bool tree_file_path(int fd, int64_t index, int64_t size, struct hash path[TREE_HEIGHT],
                    size_t *count)
{
    struct span sibling;
    *count = 0;
    for (int level = 0; (1LL << level) < size; level++) {
        int64_t from = ((index >> level) ^ 1) << level, to = from + (1LL << level);
        if (from >= size)
            continue;
        TRY(tree_file_span(fd, from, to < size ? to : size, &sibling));
        path[(*count)++] = span_root(&sibling);
    }
    return true;
}

bool tree_path_leads_to(struct hash root, int64_t size, int64_t index, struct hash leaf,
                        const struct hash *path, size_t count)
{
    size_t used = 0;
    TRY(index >= 0 && index < size);
    for (int64_t last = size - 1; last > 0; index /= 2, last /= 2) {
        if ((index ^ 1) > last)
            continue;
        TRY(used < count);
        leaf = index % 2 ? parent(path[used], leaf) : parent(leaf, path[used]);
        used++;
    }
    return used == count && hash_equal(leaf, root);
}
