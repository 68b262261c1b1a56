#include "ledger/hook.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "os/spawn.h"

enum { HOOK_SECONDS = 10 };

static bool ends_in_time(pid_t pid)
{
    SCOPED(fd_close) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd ended = { pidfd, POLLIN, 0 };
    return pidfd < 0 || TEMP_FAILURE_RETRY(poll(&ended, 1, HOOK_SECONDS * 1000)) != 0;
}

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
    bool in_time = ends_in_time(pid);
    if (!in_time)
        kill(-pid, SIGKILL);
    int status = spawn_reap(pid);
    SCOPED(free_scoped)
    char *ending = in_time ? spawn_describe(status)
                           : text_format("was stopped after %d seconds", HOOK_SECONDS);
    return status == 0 ||
           fail(e, "checkpoint_hook %s, so checkpoint %s may not be held elsewhere", ending, size);
}
