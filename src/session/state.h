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

MUST bool session_check_text(struct slice text, const char *what, struct err *e);
/* Adds the session's id to `record` and appends it, unless the mode has no ledger. */
MUST bool session_record(struct session *s, const char *type, struct node record,
                         struct ledger_mark *mark, struct err *e);
