#include "ledger/hook.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stamp.h"
#include "os/spawn.h"

enum { HOOK_SECONDS = 10 };

bool hook_run(const char *command, const struct anchor *anchor, struct err *e)
{
    if (!command)
        return true;
    SCOPED(free_scoped) char *size = text_format("%" PRId64, anchor->checkpoint.size);
    const char *argv[] = { "/bin/sh", "-c", command, "checkpoint_hook", size, NULL };
    int ends[2];
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(e, "cannot start checkpoint_hook");
    /* A checkpoint is far smaller than a pipe, so this cannot block. */
    struct spawn plan = { argv, NULL, { ends[0], SPAWN_NULL, STDERR_FILENO }, 3 };
    bool started = fd_write(ends[1], buf_slice(&anchor->note), "to checkpoint_hook", e) &&
                   spawn_start(&plan, &pid, e);
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    TRY(started);
    int status = -1;
    bool in_time = spawn_reap_by(pid, monotonic_us() + HOOK_SECONDS * 1000000LL, &status);
    SCOPED(free_scoped)
    char *ending = in_time ? spawn_describe(status)
                           : text_format("was stopped after %d seconds", HOOK_SECONDS);
    return status == 0 ||
           fail(e, "checkpoint_hook %s, so checkpoint %s may not be held elsewhere", ending, size);
}
