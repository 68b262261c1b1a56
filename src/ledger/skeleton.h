/* The list of blocks that a model saw. A snapshot stores it as ranges copied from an earlier
 * snapshot's list, and new blocks. */
#pragma once

#include <sys/queue.h>

#include "ledger/line.h"

enum { MOST_BLOCKS = 1 << 18, SKELETON_LIMIT = 64 << 20 };

/* Starts as { 0 }. */
struct skeleton {
    int64_t seq;     /* of its snapshot; 0 until there is one */
    struct buf text; /* each block's canonical JSON, and a comma */
    struct buf ends; /* a size_t for each block */
};

void skeleton_add(struct skeleton *s, const char *role, const char *kind, struct hash hash);
MUST bool skeleton_add_stored(struct skeleton *s, yyjson_val *block, struct err *e);
void skeleton_add_range(struct skeleton *s, const struct skeleton *from, size_t first,
                        size_t count);
size_t skeleton_count(const struct skeleton *s);
/* Canonical JSON. */
struct slice skeleton_block(const struct skeleton *s, size_t index);
/* Appends the whole list as a canonical JSON array. */
void skeleton_list(const struct skeleton *s, struct buf *out);
/* 64 bits of a block's hash, for marks.h. */
uint64_t skeleton_mark(const struct skeleton *s, size_t index);
/* For each block, 1 more than the index of an equal one in `earlier`, or 0; and then a 0. No block
 * of `earlier` is used twice. For the caller to free. */
uint32_t *skeleton_match(const struct skeleton *s, const struct skeleton *earlier);
/* Sets `skeleton` in a record. `base` is the seq of the snapshot that was matched, or 0. */
void skeleton_write(const struct skeleton *s, int64_t base, const uint32_t *origins,
                    struct node record);
void skeleton_copy(struct skeleton *to, const struct skeleton *from);
void skeleton_free(struct skeleton *s);

/* Expands stored skeletons, and remembers the latest of each conversation. Set the first two
 * members and leave the rest as { 0 }. */
struct skeletons {
    /* Replaces `line` with that of an earlier record. */
    bool (*fetch)(const void *source, int64_t seq, struct buf *line, struct err *e);
    const void *source;
    void *by_seq;
    struct skeleton_shelf {
        TAILQ_HEAD(, kept_skeleton) list; /* oldest first */
        size_t count, bytes;
    } shelves[2];
    struct kept_skeleton *spare;
    struct buf list;
};

/* Fails unless the list matches the snapshot's skeleton_hash. `*out` lasts until the next call. */
MUST bool skeletons_expand(struct skeletons *all, yyjson_val *snapshot, const struct skeleton **out,
                           struct err *e);
void skeletons_free(struct skeletons *all);
/* The seq of the snapshot that this one copies from, or 0. */
int64_t skeleton_base(yyjson_val *snapshot);
