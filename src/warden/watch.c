/* Running a recipe within its caps. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stamp.h"
#include "os/channel.h"
#include "os/spawn.h"
#include "warden/requests.h"
#include "warden/usage.h"

enum {
    TICK_US = 20000,
    LAST_WORDS_US = 400000,
    ASLEEP_US = 500000,
    LONGEST_TICK_US = 200000,
    PIECE = 1 << 16,
    REST_FACTOR = 4
};

struct watch {
    struct job *job;
    pid_t pid;
    int output, ended, listener;
    bool is_over;
    int64_t heard_at, asked_at, free_bytes;
    int64_t pids, ticks, computed_at; /* sums over its processes, and when the second last grew */
};

static struct buf pointers_to(const struct buf *list)
{
    struct buf pointers = { 0 };
    const char *text = NULL;
    do {
        text = buf_next_listed(list, text);
        BUF_PUSH(&pointers, text);
    } while (text);
    return pointers;
}

static bool start(struct watch *w, int *ready, struct err *e)
{
    SCOPED(buf_free)
    struct buf argv = pointers_to(&w->job->command),
               environment = pointers_to(&w->job->environment);
    SCOPED(fd_close) int program = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    int output[2], pair[2];
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(output, O_CLOEXEC) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(e, "cannot prepare the recipe");
    SCOPED(fd_close) int writer = output[1], theirs = pair[1];
    w->output = output[0];
    *ready = pair[0];
    const struct spawn plan = { BUF_ITEMS(&argv, const char *),
                                BUF_ITEMS(&environment, const char *),
                                { SPAWN_NULL, writer, writer, theirs, program, w->job->cgroup,
                                  w->job->rules.fd },
                                ENTER_FDS };
    TRY(spawn_start(&plan, &w->pid, e));
    w->ended = (int)syscall(SYS_pidfd_open, w->pid, 0);
    return true;
}

static void stop(struct watch *w, enum stop why)
{
    w->job->result.stopped_by = w->job->result.stopped_by ? w->job->result.stopped_by : (int)why;
    w->is_over = true;
}

static void read_output(struct watch *w)
{
    struct buf *output = &w->job->output;
    size_t most = (size_t)w->job->plan.caps.max_combined_output_bytes;
    ssize_t n = read(w->output, buf_room(output, PIECE), PIECE);
    buf_grew(output, n > 0 ? (size_t)n : 0);
    w->heard_at = monotonic_us();
    if (output->n > most) {
        buf_truncate(output, most);
        stop(w, STOP_OUTPUT);
    }
    if (n <= 0 || w->job->result.stopped_by == STOP_OUTPUT)
        fd_close(&w->output);
}

/* A few at a time, as a recipe may leave orphans as fast as they are reaped. */
static void reap(struct watch *w)
{
    enum { AT_A_TIME = 256 };
    int status;
    pid_t pid;
    for (int i = 0; i < AT_A_TIME && (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0; i++) {
        if (pid != w->pid)
            continue;
        w->job->result.exit_code = exit_code_of(status);
        w->is_over = true;
    }
}

static int64_t free_bytes(const struct job *job)
{
    struct statvfs now = { 0 };
    fstatvfs(job->stage_fd, &now);
    return (int64_t)(now.f_bfree * now.f_frsize + now.f_ffree * 1024);
}

/* The file system's own count is cheap, but others may be writing to it too. */
static bool is_over_disk(const struct watch *w, const struct buf *processes)
{
    const struct job *job = w->job;
    int64_t cap = job->plan.caps.tmpfs_bytes;
    return job->plan.caps.tier == TIER_LANDLOCK && w->free_bytes - free_bytes(job) > cap / 2 &&
           usage_of_folder(job->stage_fd) + usage_of_deleted_files(processes) - job->staged_bytes >
               cap;
}

/* A build starts new processes, and a test may sleep. Neither is a loop. */
static void note_life(struct watch *w, const struct buf *processes, int64_t now)
{
    int64_t pids = 0, ticks = 0;
    BUF_EACH (processes, const struct process, p)
        pids += p->pid, ticks += p->ticks;
    w->computed_at = ticks != w->ticks ? now : w->computed_at;
    if (pids != w->pids || now - w->computed_at > ASLEEP_US)
        w->heard_at = now;
    w->pids = pids, w->ticks = ticks;
}

/* Many programs answer Ctrl-C by saying where they were, which tells where a loop is. */
static void ask_where(struct watch *w, const struct buf *processes)
{
    BUF_EACH (processes, const struct process, p) {
        bool has_child = false;
        BUF_EACH (processes, const struct process, other)
            has_child |= other->parent == p->pid;
        if (!has_child)
            kill(p->pid, SIGINT);
    }
    w->job->result.stopped_by = STOP_SILENCE;
    w->asked_at = monotonic_us();
}

static void measure(struct watch *w)
{
    const struct recipe_plan *plan = &w->job->plan;
    SCOPED(buf_free) struct buf processes = usage_processes();
    int64_t now = monotonic_us();
    note_life(w, &processes, now);
    if (now - w->job->result.began_at > plan->caps.wall_time_seconds * 1000000)
        stop(w, STOP_TIME);
    else if (w->asked_at && now - w->asked_at > LAST_WORDS_US)
        stop(w, STOP_SILENCE);
    else if (!w->asked_at && plan->patience_ms && now - w->heard_at > plan->patience_ms * 1000)
        ask_where(w, &processes);
    else if (plan->caps.tier == TIER_LANDLOCK && usage_of_tasks(&processes) > plan->caps.pids)
        stop(w, STOP_PIDS);
    else if (!plan->has_cgroup &&
             usage_of_memory(&processes, plan->caps.memory_bytes) > plan->caps.memory_bytes)
        stop(w, STOP_MEMORY);
    else if (is_over_disk(w, &processes))
        stop(w, STOP_DISK);
}

static void follow(struct watch *w)
{
    for (int64_t due = monotonic_us() + TICK_US; !w->is_over;) {
        struct pollfd fds[] = { { w->output, POLLIN, 0 },
                                { w->listener, POLLIN, 0 },
                                { WARDEN_CHANNEL_FD, POLLIN, 0 },
                                { w->ended, POLLIN, 0 } };
        poll(fds, COUNT(fds), TICK_US / 1000);
        if (fds[0].revents)
            read_output(w);
        if (fds[1].revents & POLLIN)
            requests_answer(w->job, w->listener);
        w->is_over |= fds[2].revents != 0;
        reap(w);
        int64_t now = monotonic_us();
        if (w->is_over || now < due)
            continue;
        measure(w);
        /* On a machine with many processes, looking must not take a core. */
        int64_t rest = REST_FACTOR * (monotonic_us() - now);
        due = now + (rest < TICK_US ? TICK_US : rest < LONGEST_TICK_US ? rest : LONGEST_TICK_US);
    }
}

/* No fork escapes a signal to its group, and with the listener closed no new group can be made. The
 * first tier's namespace ends with its first process. */
static void kill_all(struct watch *w)
{
    fd_close(&w->listener);
    while (waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0) {
        SCOPED(buf_free) struct buf processes = usage_processes();
        BUF_EACH (&processes, const struct process, p)
            if (p->group > 1)
                kill(-p->group, SIGKILL);
        usleep(100);
        reap(w);
    }
    while (w->output >= 0)
        read_output(w);
}

bool watch_recipe(struct job *job, struct err *e)
{
    struct watch w = { job, .listener = -1, .free_bytes = free_bytes(job) };
    SCOPED(fd_close) int ready = -1;
    TRY(start(&w, &ready, e));
    bool began = channel_receive_fd(&(struct channel){ .fd = ready }, &w.listener, e);
    if (job->plan.caps.tier != TIER_LANDLOCK)
        fd_close(&w.listener);
    job->result.began_at = w.heard_at = monotonic_us();
    if (began)
        follow(&w);
    job->result.run_us = monotonic_us() - job->result.began_at;
    kill_all(&w);
    struct slice said = slice_trim(buf_slice(&job->output));
    return began || fail(e, "%.*s", (int)said.n, said.p);
}
