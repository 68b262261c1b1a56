/* The list of blocks that a model saw. A snapshot stores it as ranges copied from an earlier
 * snapshot's list, and new blocks. */
#pragma once

#include "ledger/line.h"

enum { MOST_BLOCKS = 1 << 18, SKELETONS_KEPT = 256 };

/* Starts as { 0 }. */
struct skeleton {
    int64_t seq;     /* of its snapshot; 0 until there is one */
    struct buf text; /* each block's canonical JSON, and a comma */
    struct buf ends; /* a size_t for each block */
};

void skeleton_add(struct skeleton *s, const char *role, const char *kind, struct hash hash);
size_t skeleton_count(const struct skeleton *s);
/* Canonical JSON. */
struct slice skeleton_block(const struct skeleton *s, size_t index);
/* Appends the whole list as a canonical JSON array. */
void skeleton_list(const struct skeleton *s, struct buf *out);
/* Sets `skeleton` and `skeleton_hash` in a record. `earlier` may be empty. */
void skeleton_write(const struct skeleton *s, const struct skeleton *earlier, struct node record);
void skeleton_copy(struct skeleton *to, const struct skeleton *from);
void skeleton_free(struct skeleton *s);

/* Expands stored skeletons, and remembers the latest of each conversation. Set the first two
 * members and leave the rest as { 0 }. */
struct skeletons {
    /* Replaces `line` with that of an earlier record. */
    bool (*fetch)(const void *source, int64_t seq, struct buf *line, struct err *e);
    const void *source;
    struct skeleton kept[SKELETONS_KEPT], spare;
    uint64_t kept_at[SKELETONS_KEPT], clock;
    struct buf list;
};

/* Fails unless the list matches the snapshot's skeleton_hash. `*out` lasts until the next call. */
MUST bool skeletons_expand(struct skeletons *all, yyjson_val *snapshot, const struct skeleton **out,
                           struct err *e);
void skeletons_free(struct skeletons *all);
/* The seq of the snapshot that this one copies from, or 0. */
int64_t skeleton_base(yyjson_val *snapshot);
