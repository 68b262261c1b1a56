/* A session's insides, for the files that implement session.h. */
#pragma once

#include "context/trace.h"
#include "session/session.h"

struct session {
    struct session_plan plan;
    struct uuid id;
    int64_t started_at, turns;
    bool recorded; /* the ledger has its start */
    struct engine engine;
    struct retained retained; /* its transcript is in use even when nothing is stored */
    struct grounding grounding;
    struct trace trace;  /* without a ledger in air-gapped mode */
    struct turn current; /* the latest turn, whether or not it was kept */
    const struct listener *listener;
    struct markers markers;
    struct call totals;
};

/* The steps of a model call. `blocks` has a struct block for each message. */
/* Returns the slots for the markers of the new turn. */
struct marker *turn_begin(struct session *s, struct slice prompt);
struct node turn_request(const struct buf *blocks);
MUST bool turn_snapshot(struct session *s, const struct buf *blocks, const struct call *call,
                        struct err *e);
/* Unless it was `answered`, `e` says why, and is left alone if this succeeds. */
MUST bool turn_observe(struct session *s, bool answered, const struct call *call, struct err *e);

/* Adds the session's id to `record` and appends it, unless the mode has no ledger. */
MUST bool session_record(struct session *s, const char *type, struct node record,
                         struct ledger_mark *mark, struct err *e);
