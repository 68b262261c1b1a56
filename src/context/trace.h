/* Recording one session's model calls: a snapshot before each, an observation after it. */
#pragma once

#include "base/stamp.h"
#include "context/changes.h"

/* What an observation needs to know of its snapshot. */
struct asked {
    struct uuid id;
    int64_t seq, window;
    int64_t tokens, shared_tokens; /* all, and those that begin the call before too */
    bool is_cold;
};

/* Set the first three members and leave the rest as { 0 }. */
struct trace {
    struct ledger *ledger;
    const char *session;
    struct hash key; /* once it is gone, the hashes say nothing of the content */

    struct skeleton last;
    struct uuid last_id;
    int64_t last_tokens;
    bool warm; /* a call of this trace has gone before */
    struct memory memory;
    struct asked asked;
};

/* A negative count or time is unknown. */
struct outcome {
    const char *status; /* "ok", "cancelled" or "error" */
    const char *finish_reason;
    int64_t input_tokens, cached_tokens, output_tokens;
    int64_t prompt_us, generation_us;
    bool reply_was_cut, input_was_dropped;
    struct slice reply;
    bool came_whole; /* and not as a stream */
};

/* Goes on from the session's last snapshot, if it has one at or before record `up_to`. */
MUST bool trace_resume(struct trace *trace, int64_t up_to, struct err *e);
/* Each returns once its record is on disk. */
MUST bool trace_snapshot(struct trace *trace, const struct context *context, struct err *e);
MUST bool trace_observe(struct trace *trace, const struct outcome *outcome, struct err *e);
void trace_free(struct trace *trace);

/* The same in steps, for a caller that appends by itself and may have several calls open. */

/* Completes the profile's record. */
struct asked trace_put_snapshot(struct trace *trace, struct profile *profile, const char *binding);
/* That record has `asked.seq` now. Takes the profile's skeleton. */
void trace_advance(struct trace *trace, struct profile *profile, struct asked asked);
/* All but `reply_hash`. */
void trace_put_observation(struct trace *trace, const struct asked *asked,
                           const struct outcome *outcome, struct node record);
