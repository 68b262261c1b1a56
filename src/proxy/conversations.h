/* Which conversation a call goes on with. A session has one, or a few if it has sub-agents. Only
 * hashes and counts are kept. One thread uses all this. */
#pragma once

#include "proxy/tap.h"

enum { MOST_CONVERSATIONS = 1024, CONVERSATION_BYTES = 64 << 20 };

struct conversation {
    struct uuid session;
    struct trace trace;
    size_t message_blocks;
    int64_t counted_tokens, estimated_tokens; /* of the last call that was answered */
    bool has_overflowed;                      /* the server dropped some of that one */
    int open;                                 /* calls without an observation */
    struct lead *lead;                        /* NULL once it is forgotten */
};

/* Starts as { 0 }. The least recently used are forgotten. */
struct conversations {
    struct lead *leads;
    size_t count, bytes;
    uint64_t clock;
};

/* Finds or starts the call's conversation. Sets `*binding` to how it was found. */
struct conversation *conversations_join(struct conversations *all, const struct tap *tap,
                                        const char **binding);
/* The snapshot is in the ledger, or on its way. Takes the tap's skeleton. */
void conversations_advance(struct conversations *all, struct tap *tap);
/* Ends what conversations_join() began. */
void conversations_leave(struct tap *tap);
/* Snapshots were lost, so the next ones must copy from none. */
void conversations_unlink(struct conversations *all);
void conversations_free(struct conversations *all);
