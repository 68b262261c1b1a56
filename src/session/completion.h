/* Model calls whose messages the caller keeps, as the agent does. */
#pragma once

#include "session/session.h"

struct completion {
    struct buf blocks; /* a struct block for each message: perhaps a system's, then the user's and
                          the assistant's in turn */
    struct slice opening; /* how the reply begins; not every server takes it */
    double temperature;   /* negative for the model's own */
    int64_t max_tokens;   /* 0 for no limit */
    const char *stop;     /* may be NULL */
    /* These are for our own engine, and may be NULL. */
    const char *grammar;                                 /* GBNF, for the first line */
    bool (*is_whole)(void *context, struct slice reply); /* ends the reply early */
    void *context;
    /* With this there is no reply. `doubts` gets the places, in that many bytes at the end of the
     * opening, where the model would have gone on otherwise: see engine/weigh.c. */
    size_t weighed_bytes;
    void (*doubts)(void *context, yyjson_val *list);
};

struct completed {
    struct buf reply; /* without the opening, and without reasoning */
    struct call call;
    struct uuid snapshot_id;
    bool is_too_long; /* why it failed */
};

/* Whether the model runs in our own engine, and has too few parameters to plan several steps. */
bool session_model_is_small(const struct session *session);
/* Replaces `out`, which starts as { 0 }. */
MUST bool session_complete(struct session *session, const struct completion *plan, int wake,
                           struct completed *out, struct err *e);
void completed_free(struct completed *completed);
