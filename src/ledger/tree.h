/* The Merkle tree of RFC 6962, whose leaves are the lines without their line feeds. */
#pragma once

#include "ledger/hash.h"

enum { TREE_HEIGHT = 63 };

struct hash tree_leaf(struct slice line);

/* A whole subtree: the 2^level leaves from index << level on. */
struct subtree {
    int level;
    int64_t index;
    struct hash hash;
};

/* A run of leaves, as the fewest whole subtrees that cover it. Starts as { 0 }. */
struct span {
    struct subtree parts[2 * TREE_HEIGHT];
    size_t count;
};

/* Adds what comes next. `made`, unless NULL, gets its hash and those of the parents that it
 * completes: the order in which a tree file holds them. */
void span_add(struct span *span, struct subtree next, struct buf *made);
void span_join(struct span *span, const struct span *next);
/* Of a span that starts at a boundary of the tree, such as the first leaf. */
struct hash span_root(const struct span *span);

/* The length of the tree file for `size` leaves. */
int64_t tree_file_bytes(int64_t size);
/* These two are false when the file is too short. */
bool tree_file_span(int fd, int64_t from, int64_t to, struct span *out);
/* The hashes that lead from leaf `index` to the root, nearest first. */
bool tree_file_path(int fd, int64_t index, int64_t size, struct hash path[TREE_HEIGHT],
                    size_t *count);
bool tree_path_leads_to(struct hash root, int64_t size, int64_t index, struct hash leaf,
                        const struct hash *path, size_t count);
