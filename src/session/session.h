/* One private conversation with a model: start, turns, end, wipe, verify, report. */
#pragma once

#include "model/registry.h"
#include "session/engine.h"

enum { PROMPT_LIMIT = 4 << 20 };

/* Everything is borrowed until session_end(). */
struct session_plan {
    const struct config *config;
    const struct model *model; /* with the settings to use */
    enum mode mode;
    const char *const *stops; /* ends with NULL; may be NULL */
    bool in_arguments;        /* some content came from the command line */
};

struct session;

/* This process must be guarded. `*out` is always set, and must be ended even if starting failed.
 * `wake` is a descriptor that interrupts when it is readable, or -1. */
MUST bool session_start(const struct session_plan *plan, int wake, struct session **out,
                        struct err *e);
/* One turn. After a failure the turn is not kept, and session_is_usable() says whether another can
 * follow. */
MUST bool session_ask(struct session *session, struct slice prompt, const struct listener *listener,
                      int wake, struct call *out, struct err *e);
bool session_is_usable(const struct session *session);
/* Wipes, verifies, and frees the session. The caller must first free its own copies of prompts and
 * answers, or the scan finds them. `failure` is what ended the session, or NULL. `*report`, for
 * json_free(), is set even when this fails, which means that it could not be recorded. */
MUST bool session_end(struct session *session, const struct err *failure, yyjson_doc **report,
                      struct err *e);
