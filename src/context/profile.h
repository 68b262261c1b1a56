/* All that a snapshot needs of a context, and none of its text. Making one is the costly part of
 * recording, and depends on no earlier call, so any thread can do it. */
#pragma once

#include "context/context.h"
#include "context/memo.h"
#include "ledger/skeleton.h"

/* Of one block. The texts are the block's, so they must outlive the profile. */
struct shape {
    const char *role, *kind;
    enum group group;
    int64_t tokens; /* its share of the context's */
    bool continues;
};

/* Starts as { 0 }. */
struct profile {
    struct node record; /* the snapshot, as far as it can be written yet */
    struct node health; /* within it */
    struct skeleton skeleton;
    struct shape *shapes;
    int64_t window, tokens, messages;
    bool is_partial;  /* the provider holds more of the context */
    uint64_t outline; /* of the system prompt, apart from its nonces */
    struct spot {
        int64_t block, count, tokens; /* the first of them; there is none if `count` is 0 */
    } loop, unused_tools;
};

/* `memo` may be NULL. */
MUST bool profile_make(struct profile *out, struct hash key, struct memo *memo,
                       const struct context *context, struct err *e);
void profile_free(struct profile *profile);
