/* One private conversation with a model: start, turns, end, wipe, verify, report. */
#pragma once

#include "model/registry.h"
#include "session/ending.h"
#include "session/grounding.h"
#include "session/remote.h"
#include "session/retained.h"

enum { PROMPT_LIMIT = 4 << 20 };

/* Everything is borrowed until session_end(), except what is taken. */
struct session_plan {
    struct vault *vault;       /* and its ledger; air-gapped mode writes to neither */
    const struct model *model; /* with the settings to use */
    enum mode mode;
    bool persistent;
    struct retention retention;
    struct retained *resumed; /* taken: a retained session, read already; may be NULL */
    struct engine *spare;     /* taken: started on this model and never used; may be NULL */
    struct corpus *corpus;    /* taken: to answer from; may be NULL */
    size_t top_k;             /* 0 for the usual number of passages */
    struct company *company;  /* NULL when the process does nothing else */
    const char *const *stops; /* ends with NULL; may be NULL */
    bool in_arguments;        /* some content came from the command line */
    bool keeps_history;       /* a turn fails rather than drop earlier ones */
    struct remote *remote;    /* answers in place of an engine; may be NULL */
    struct object
        *task; /* held: the agent's task that this serves, which its end lets go; may be NULL */
    struct node task_facts; /* for that task's row, as they are by then */
};

struct session;

MUST bool session_check_text(struct slice text, const char *what, struct err *e);
/* Fails on choices that contradict each other. */
MUST bool session_plan_check(const struct session_plan *plan, struct err *e);
/* This process must be guarded. `*out` is always set, and must be ended even if starting failed.
 * `wake` is a descriptor that interrupts when it is readable, or -1. */
MUST bool session_start(const struct session_plan *plan, int wake, struct session **out,
                        struct err *e);
int64_t session_turns(const struct session *session);
/* In tokens. */
int64_t session_window(const struct session *session);
const char *session_id(const struct session *session);
/* Its hits are those of the latest turn, until the next call on the session. */
struct grounding *session_grounding(struct session *session);
const struct transcript *session_transcript(const struct session *session);
/* Adds a turn that took place elsewhere. */
MUST bool session_recall(struct session *session, struct slice prompt, struct slice answer,
                         struct err *e);
/* One turn. After a failure the turn is not kept, and session_is_usable() says whether another can
 * follow. */
MUST bool session_ask(struct session *session, struct slice prompt, const struct listener *listener,
                      int wake, struct call *out, struct err *e);
bool session_is_usable(const struct session *session);
/* Fails once the engine has died, or what the session depends on in the vault has ended. */
MUST bool session_check(struct session *session, struct err *e);
/* For validation: has the engine apply a weaker cleanup to the last turn, and search itself. */
MUST bool session_try_stage(struct session *session, const char *stage, struct evidence *out,
                            struct err *e);
/* Wipes, verifies, and frees the session. The caller must first free its own copies of prompts and
 * answers, or the scan finds them. `failure` is what ended the session, or NULL. `*report`, for
 * json_free(), is set even when this fails, which means that it could not be recorded. */
MUST bool session_end(struct session *session, const struct err *failure, yyjson_doc **report,
                      struct err *e);
