/* A model that is not our own engine: a server on loopback, or a script that stands in for one. */
#pragma once

#include "session/engine.h"

enum provider { PROVIDER_TACET, PROVIDER_OLLAMA, PROVIDER_OPENAI, PROVIDER_SCRIPT };
extern const char *const provider_names[];

/* Set the first members, and leave the rest as { 0 }. */
struct remote {
    int provider;
    const char *name;     /* of the model, or of the script's file */
    const char *endpoint; /* NULL for the one that the environment names, else the usual one */
    int64_t timeout_seconds, max_response_bytes;
    int64_t window; /* 0 to have it chosen */

    char *address;
    struct buf script;
    struct slice unplayed;
    bool was_too_long; /* why the last call failed */
};

/* Refuses an endpoint that is not loopback, and a model that its server would send to a cloud. Call
 * remote_close() after a failure too. */
MUST bool remote_open(struct remote *remote, struct err *e);
void remote_close(struct remote *remote);

struct remote_call {
    const struct buf *blocks;
    const struct settings *settings;
    const char *stop;
    int wake;
};

/* Appends the reply without its reasoning. A script's is its next line. */
MUST bool remote_complete(struct remote *remote, const struct remote_call *plan, struct buf *reply,
                          struct call *call, struct err *e);
/* Of a script. False if it has no more. */
bool remote_next_line(struct remote *remote, struct slice *line);
bool remote_has_ended(const struct remote *remote);
