/* Differences between two texts, and the patch that says them. */
#pragma once

#include <sys/types.h>

#include "workspace/lines.h"

/* Lines count from 0. */
struct hunk {
    size_t old_at, old_count, new_at, new_count;
};

/* Appends a struct hunk for each change. `pinned` has a bool for each old line: those are never
 * part of a change, and this fails if they are not all still there, in order. */
MUST bool diff_lines(const struct lines *old, const struct lines *new, const bool *pinned,
                     struct buf *hunks, struct err *e);

struct version {
    bool exists;
    mode_t mode;
    struct buf bytes;
};

/* Appends what `git apply` and GNU patch need to make the change. No pinned line is in it, not even
 * as context. */
MUST bool diff_add_patch(const char *path, const struct version *old, const struct version *new,
                         const bool *pinned, struct buf *out, struct err *e);
