/* The copy of a body that the analysis gets. */
#pragma once

#include "base/bytes.h"

enum { COPY_LIMIT = 64 << 20 }; /* as it came, and decoded */

/* Starts as { 0 }. */
struct copy {
    struct buf bytes;
    int coding;
    const char *unread; /* why it is not the whole body, in the ledger's words; else NULL */
    size_t counted;
};

/* From the head. `length` is 0 if it has none. */
void copy_begin(struct copy *copy, struct slice content_encoding, uint64_t length);
/* What does not fit, here or in all the copies together, is dropped. The bytes may be in place
 * already, in the room that `length` made. */
void copy_add(struct copy *copy, struct slice bytes);
/* Undoes the content coding. As much as can be decoded of a damaged body is kept. */
void copy_decode(struct copy *copy);
/* Leaves `unread`. */
void copy_free(struct copy *copy);
