/* A sealed file: a mark of its format, then records that are each padded, encrypted, and bound to
 * their place. */
#pragma once

#include <sys/types.h>

#include "ledger/hash.h"

struct sealed {
    int fd;
    const char *path;
    const struct hash *key;
    off_t end; /* of the last record that was read or written; starts as 0 */
};

/* Writes at `end`, and does not sync. */
MUST bool sealed_write(struct sealed *file, struct slice record, struct err *e);
MUST bool sealed_sync(const struct sealed *file, struct err *e);
/* Appends the next record to `out`. `*found` is false at the end, and at a last record that was
 * never finished. */
MUST bool sealed_read(struct sealed *file, struct buf *out, bool *found, struct err *e);
