#include "os/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stamp.h"

enum { MOST_OUTPUT = 16 << 20, DYING_US = 200000 };

/* Goes by way of high numbers, so that placing one descriptor cannot overwrite another's source. */
static int arrange_fds(const struct spawn *plan, posix_spawn_file_actions_t *actions)
{
    int spare = plan->fd_count, failed = 0;
    for (int i = 0; i < plan->fd_count; i++)
        spare = plan->fds[i] >= spare ? plan->fds[i] + 1 : spare;
    for (int i = 0; i < plan->fd_count && !failed; i++)
        failed = plan->fds[i] == SPAWN_NULL
                     ? posix_spawn_file_actions_addopen(actions, spare + i, "/dev/null", O_RDWR, 0)
                     : posix_spawn_file_actions_adddup2(actions, plan->fds[i], spare + i);
    for (int i = 0; i < plan->fd_count && !failed; i++)
        failed = posix_spawn_file_actions_adddup2(actions, spare + i, i);
    return failed ? failed : posix_spawn_file_actions_addclosefrom_np(actions, plan->fd_count);
}

static bool start(const struct spawn *plan, short flags, pid_t *pid, struct err *e)
{
    SCOPED(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    SCOPED(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, flags | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    errno = arrange_fds(plan, &actions);
    if (!errno)
        errno = posix_spawnp(pid, plan->argv[0], &actions, &attributes, (char *const *)plan->argv,
                             plan->environment ? (char *const *)plan->environment : environ);
    return !errno || fail_errno(e, "cannot start %s", plan->argv[0]);
}

bool spawn_start(const struct spawn *plan, pid_t *pid, struct err *e)
{
    return start(plan, POSIX_SPAWN_SETSID, pid, e);
}

bool spawn_in_foreground(const struct spawn *plan, pid_t *pid, struct err *e)
{
    return start(plan, 0, pid, e);
}

int spawn_reap(pid_t pid)
{
    int status = 0;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid ? status : W_EXITCODE(255, 0);
}

char *spawn_describe(int status)
{
    if (!WIFSIGNALED(status))
        return text_format("exited with status %d", WEXITSTATUS(status));
    const char *name = sigabbrev_np(WTERMSIG(status));
    return text_format("was killed by SIG%s", name ? name : "RT");
}

static bool readable_by(int fd, int64_t deadline)
{
    for (int64_t left; (left = deadline - monotonic_us()) > 0;)
        if (fd_wait(fd, left > 1000000 ? 1000 : (int)(left / 1000) + 1))
            return true;
    return false;
}

/* Says whether the end of the output came in time, and within the limit. */
static bool read_until(int fd, int64_t deadline, struct buf *out)
{
    for (size_t start = out->n; out->n - start <= MOST_OUTPUT && readable_by(fd, deadline);) {
        ssize_t n = read(fd, buf_room(out, PIPE_BUF), PIPE_BUF);
        if (n <= 0)
            return n == 0;
        buf_grew(out, (size_t)n);
    }
    return false;
}

bool spawn_reap_by(pid_t pid, int64_t deadline, int *status)
{
    SCOPED(fd_close) int ended = (int)syscall(SYS_pidfd_open, pid, 0);
    bool in_time = ended >= 0 && readable_by(ended, deadline);
    if (!in_time)
        kill(-pid, SIGKILL);
    if (in_time || readable_by(ended, monotonic_us() + DYING_US))
        *status = spawn_reap(pid);
    return in_time;
}

bool spawn_until(const char *const *argv, const char *const *environment, int64_t deadline,
                 struct buf *out, struct err *e)
{
    int ends[2];
    pid_t pid = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(e, "cannot start %s", argv[0]);
    SCOPED(fd_close) int output = ends[0];
    struct spawn plan = {
        argv, environment, { SPAWN_NULL, out ? ends[1] : SPAWN_NULL, SPAWN_NULL }, 3
    };
    bool started = spawn_start(&plan, &pid, e);
    fd_close(&ends[1]);
    TRY(started);
    int status;
    if (!spawn_reap_by(pid, !out || read_until(output, deadline, out) ? deadline : 0, &status))
        return fail(e, "%s did not finish within its limits of time and output", argv[0]);
    SCOPED(free_scoped) char *ending = spawn_describe(status);
    return status == 0 || fail(e, "%s %s", argv[0], ending);
}

bool spawn_and_wait(const char *const *argv, struct buf *out, struct err *e)
{
    return spawn_until(argv, NULL, INT64_MAX, out, e);
}

char *own_program_path(void)
{
    /* The first fails once an upgrade has replaced the file. The second may be a link to it. */
    const char *started_as = (const char *)getauxval(AT_EXECFN);
    char *path = realpath("/proc/self/exe", NULL);
    path = path ? path : realpath(started_as, NULL);
    return path ? path : text_format("%s", started_as);
}

char *sibling_program_path(const char *name)
{
    SCOPED(free_scoped) char *self = own_program_path();
    return text_format("%s/%s", dirname(self), name);
}
