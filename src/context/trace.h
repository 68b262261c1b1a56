/* Recording one session's model calls: a snapshot before each, an observation after it. */
#pragma once

#include "base/stamp.h"
#include "context/context.h"
#include "ledger/skeleton.h"

/* Set the first three members and leave the rest as { 0 }. */
struct trace {
    struct ledger *ledger;
    const char *session;
    struct hash key; /* once it is gone, the hashes say nothing of the content */

    struct skeleton last;
    struct uuid last_id;
    int64_t last_tokens;
    bool warm; /* a call of this trace has gone before */
};

struct outcome {
    const char *status; /* "ok", "cancelled" or "error" */
    const char *finish_reason;
    int64_t input_tokens, cached_tokens, output_tokens;
    int64_t prompt_us, generation_us;
    bool reply_was_cut, input_was_dropped;
    struct slice reply;
};

/* Goes on from the session's last snapshot, if it has one at or before record `up_to`. */
MUST bool trace_resume(struct trace *trace, int64_t up_to, struct err *e);
/* Each returns once its record is on disk. */
MUST bool trace_snapshot(struct trace *trace, const struct context *context, struct err *e);
MUST bool trace_observe(struct trace *trace, const struct outcome *outcome, struct err *e);
void trace_free(struct trace *trace);
