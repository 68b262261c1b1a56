/* The one way to start another program. It never copies this process's memory. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"

enum { SPAWN_MOST_FDS = 8, SPAWN_NULL = -1 };

/* For standard error. A library's diagnostics may quote content, so only sanitized builds show
 * them. */
#ifdef TACET_SANITIZED
enum { SPAWN_DIAGNOSTICS = 2 };
#else
enum { SPAWN_DIAGNOSTICS = SPAWN_NULL };
#endif

struct spawn {
    const char *const *argv;        /* argv[0] is searched in PATH unless it has a slash */
    const char *const *environment; /* NULL for this process's own */
    /* The child's descriptors 0, 1, ... are these, with SPAWN_NULL for /dev/null. It gets no
     * others. */
    int fds[SPAWN_MOST_FDS];
    int fd_count;
};

/* The child has a session of its own, so the terminal's signals do not reach it. */
MUST bool spawn_start(const struct spawn *plan, pid_t *pid, struct err *e);
/* The same for the user's own command, which shares the terminal and its signals. */
MUST bool spawn_in_foreground(const struct spawn *plan, pid_t *pid, struct err *e);
/* Reaps the child, and returns its status as waitpid() gives it. */
int spawn_reap(pid_t pid);
/* The same, unless `deadline`, by monotonic_us(), comes first: then its group is killed, and this
 * is false. */
bool spawn_reap_by(pid_t pid, int64_t deadline, int *status);
/* "exited with status 1", "was killed by SIGKILL". For the caller to free. */
char *spawn_describe(int status);
/* Runs a tool without input and appends its standard output to `out`, which may be NULL. Fails
 * unless it exits with 0. */
MUST bool spawn_and_wait(const char *const *argv, struct buf *out, struct err *e);
/* The same, with `environment` as in a plan. At `deadline`, by monotonic_us(), the tool is killed
 * and this fails, even if the tool is stuck in a driver. */
MUST bool spawn_until(const char *const *argv, const char *const *environment, int64_t deadline,
                      struct buf *out, struct err *e);
/* This program, and one that lies beside it. For the caller to free. */
char *own_program_path(void);
char *sibling_program_path(const char *name);
