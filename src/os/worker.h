/* A worker is a fresh, guarded, confined process for a job that parses untrusted bytes or runs a
 * model. Whatever it says is untrusted. This is the controller's side; worker_side.h is the other.
 */
#pragma once

#include "os/channel.h"
#include "os/guard.h"
#include "os/scan.h"

struct worker {
    const char *program;
    pid_t pid; /* 0 unless started */
    int pidfd, tether;
    struct channel channel;
    struct guard guard; /* the worker's, with descriptors that are valid here */
    bool ended;
    int status;           /* as from waitpid(), once ended */
    uint64_t bytes_wiped; /* by a keeper's own account, once worker_stop() has returned */
};

/* Starts `program`, which lies beside this one, with `role` as its argument and no environment.
 * Call worker_release() after a failure too. */
MUST bool worker_start(struct worker *w, const char *program, const char *role, struct err *e);
/* If the worker has died, these two fail with how. A message of type "error" is a failure too.
 * `wake` is as for channel_receive(). */
MUST bool worker_send(struct worker *w, struct node message, struct err *e);
MUST bool worker_receive(struct worker *w, int wake, yyjson_doc **out, struct err *e);
/* Sends `request` and takes the reply, which has the same type. It must come within `ms`. */
MUST bool worker_call(struct worker *w, struct node request, int ms, yyjson_doc **reply,
                      struct err *e);
/* If it has died, fails with how. */
MUST bool worker_is_running(struct worker *w, struct err *e);
/* Hangs up, kills the worker unless it exits within `grace_ms`, and waits for the wipe. */
void worker_stop(struct worker *w, int grace_ms);
/* The worker's memory, before or after the wipe. False once no keeper is left to hold it. */
bool worker_memory(const struct worker *w, struct address_space *out);
/* Lets the keepers go, so that the wiped memory returns to the kernel, and says whether it has. */
bool worker_dismiss_keepers(struct worker *w);
/* Does whatever of the above is still to do. Suits SCOPED, on a struct that starts as { 0 }. */
void worker_release(struct worker *w);
