/* What a worker program does to meet worker.h. */
#pragma once

#include "os/channel.h"
#include "os/guard.h"

enum { WORKER_CHANNEL_FD = 3, WORKER_TETHER_FD = 4, WORKER_GUARD_FDS = 2 + KEEPERS };

/* A role gets its first message, the plan, which holds paths and settings but no content. It must
 * call confine_worker() before it opens or receives anything else. */
struct role {
    const char *name;
    bool (*run)(struct channel *channel, yyjson_val *plan, struct err *e);
};

/* If the argument is --version, prints what `add` appends, and exits. */
void worker_answer_version(int argc, char **argv, void (*add)(struct buf *out));
/* Guards this process, runs the role that argv names, sends on its failure if any, and exits. */
_Noreturn void worker_main(int argc, char **argv, const struct role *roles, size_t count);
