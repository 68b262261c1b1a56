/* What `run` and `chat` share: a session shown on the terminal. */
#pragma once

#include "cli/session_flags.h"
#include "session/reply.h"

struct conversation {
    struct app *app;
    struct session *session;
    const struct session_flags *flags;
    struct whole_answer whole; /* kept only for --json */
    int last_part;             /* 0, or the descriptor on which a line is unfinished */
};

/* Reads the flags, starts a session, calls `talk`, and whatever happens ends the session and gives
 * its verdict. `talk` must free all the content that it holds. */
MUST bool conversation_hold(struct app *app, bool one_shot,
                            bool (*talk)(struct conversation *, struct err *), struct err *e);
/* Shows the answer as it comes. */
MUST bool conversation_ask(struct conversation *c, struct slice prompt, struct err *e);
