/* A model that runs in tacet-engine, in any role. */
#pragma once

#include "base/settings.h"
#include "os/worker.h"

struct engine {
    struct worker worker;
    yyjson_doc *description; /* what runs, and where; NULL until the model has loaded */
    bool busy;               /* a request has not been answered, so no other can be made */
};

/* Starts loading `model`, without waiting. Call engine_release() after a failure too. */
MUST bool engine_start(struct engine *engine, const char *role, const char *model,
                       const struct settings *settings, struct err *e);
/* `wake` is a descriptor that interrupts when it is readable, or -1. */
MUST bool engine_await(struct engine *engine, int wake, struct err *e);
bool engine_is_idle(const struct engine *engine);
/* A key of the description. */
yyjson_val *engine_fact(const struct engine *engine, const char *key);
/* Threads that outnumber the cores wait for each other at every node, so the engines of one process
 * share them out. Count an engine in while it computes, and out afterwards. */
void engine_count_working(int change);
int64_t engine_share_of_threads(const struct engine *engine);
void engine_release(struct engine *engine);
