/* A session that the server holds, for one request or for a chat. */
#pragma once

#include "server/server.h"

/* What a request asks for. The texts are borrowed from it. */
struct order {
    const char *model_id, *corpus_id, *resume;
    yyjson_val *history;
    int mode;
    bool persistent, keeps_history;
    int64_t top_k, retain_for_minutes;
    const char *const *stops; /* borrowed until the session ends */
};

/* Starts as { 0 }. */
struct hosted {
    struct server *server;
    struct model model;
    char *chat_template;
    struct session *session; /* NULL until there is one, and after its end */
    struct retained resumed; /* until the session takes it */
    struct call last_call;
    struct uuid id, corpus_id;
    enum mode mode;
    bool persistent, is_from_shelf;
};

/* Reads a Run body. `*prompt` is required, unless `prompt` is NULL, when there may be none. */
MUST bool hosted_read_order(struct request *request, struct hosted *h, struct order *out,
                            const char **prompt, struct err *e);
/* Sets `model`, whose settings may then be changed. */
MUST bool hosted_choose_model(struct request *request, struct hosted *h, const char *id,
                              struct err *e);
/* Waits for an engine and starts. A `session` that is set must be ended, even after a failure. */
MUST bool hosted_start(struct request *request, struct hosted *h, const struct order *order,
                       struct err *e);
/* Fails if the session has a copy of a corpus in memory that has ended since. */
MUST bool hosted_check_shelf(const struct hosted *h, struct err *e);
/* As session_end(). With no session it does nothing. */
MUST bool hosted_end(struct hosted *h, const struct err *failure, yyjson_doc **report,
                     struct err *e);
/* Wipes the request and ends the session of a one-shot request, which has gone well if `done`, and
 * otherwise failed with `e`. Says whether all has gone well, the wipe included. */
MUST bool hosted_conclude(struct request *request, struct hosted *h, bool done, yyjson_doc **report,
                          struct err *e);
void hosted_free(struct hosted *h);
