/* Reading a unified diff, as tools and as models write it. */
#pragma once

#include "base/bytes.h"

/* One file's part. Starts as { 0 }. */
struct file_patch {
    struct buf path;
    bool creates, deletes, is_executable;
    struct slice hunks;
};

/* Moves the next file's part from the front of `text`. `*found` is false once there is none. */
MUST bool patch_take_file(struct slice *text, struct file_patch *out, bool *found, struct err *e);
MUST bool patch_apply(const struct file_patch *patch, struct buf *text, struct err *e);
void file_patch_free(struct file_patch *patch);
