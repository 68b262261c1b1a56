/* New versions of one function. A small model copies its own mistakes, so it is asked to write the
 * function as if there were none yet, and each try starts afresh. The existing code is read as its
 * answer first: where the model would have written something else, the fault often is. */
#pragma once

#include "agent/suspects.h"

enum try_kind {
    TRY_SWAP,    /* one doubted token becomes the model's own; it takes no model call */
    TRY_LINE,    /* the model finishes the line from there */
    TRY_BRANCH,  /* it goes on until it meets the old code again */
    TRY_REWRITE, /* it writes the whole body */
    TRY_REPAIR,  /* it sees the old code and the failure */
    TRY_KINDS,
};

/* Set `suspect`, and leave the rest as { 0 }. */
struct tries {
    const struct suspect *suspect;
    struct buf request, head; /* the user's message, and the reply up to the body */
    struct buf doubts;
    size_t made[TRY_KINDS];
    bool is_open;
};

/* Shows the model the function, through the controller. */
MUST bool tries_open(struct task *t, const struct clues *clues, struct tries *tries, struct err *e);
/* Replaces `out` with a new text of the whole function. It is left empty when there is none of that
 * kind. */
MUST bool tries_next(struct task *t, struct tries *tries, enum try_kind kind, struct buf *out,
                     struct err *e);
void tries_free(struct tries *tries);
