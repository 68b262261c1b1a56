/* The last step before a recipe, in its own process: limits, Landlock and seccomp. */
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/channel.h"
#include "os/filter.h"
#include "warden/warden.h"

enum { NEWER_CALLS = 452, NEWEST_CALL = 511, CANNOT_RUN = 127, SOCKET_KINDS = 0xf };
enum { IOCTL_FAMILY = 0xff00, TERMINAL_IOCTLS = 'T' << 8 };
#define REFUSED SCMP_ACT_ERRNO(EPERM)

/* clang-format off */
/* Memory that no process shows, the kernel's wider surfaces, and ways round the other rules. */
static const char *const never[] = {
    "shmget", "shmat", "shmctl", "msgget", "msgsnd", "msgrcv", "msgctl", "semget", "semop",
    "semtimedop", "semctl", "mq_open", "mq_unlink", "keyctl", "add_key", "request_key", "bpf",
    "perf_event_open", "userfaultfd", "syslog", "fanotify_init", "open_by_handle_at", "unshare",
    "setns", "mount", "umount2", "pivot_root", "chroot", "open_tree", "move_mount", "fsopen",
    "fsconfig", "fsmount", "fspick", "mount_setattr", "sched_setaffinity", NULL };
/* Programs do without these when the kernel seems to lack them. seccomp cannot see clone3's flags. */
static const char *const absent[] = {
    "io_uring_setup", "io_uring_enter", "io_uring_register", "memfd_create", "memfd_secret",
    "clone3", NULL };
/* What Landlock leaves open. */
static const char *const unmediated[] = {
    "socket", "connect", "bind", "chown", "fchown", "lchown", "fchownat", "utime", "utimes",
    "futimesat", "inotify_add_watch", "ioprio_set", "setpriority", NULL };
static const char *const attribute_calls[] = {
    "setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr",
    "getxattr", "lgetxattr", NULL };
static const char *const on_a_process[] = {
    "prlimit64", "sched_setscheduler", "sched_setparam", "sched_setattr", NULL };
static const char *const signalling[] = {
    "kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal", NULL };
/* The warden answers these: see requests.h. */
static const char *const asked[] = {
    "chmod", "fchmod", "fchmodat", "utimensat", "setsid", "setpgid", NULL };
/* clang-format on */

/* In a namespace, RLIMIT_NPROC counts the recipe's processes and its init. Outside one it counts
 * all the user's, so there it only bounds what can start before the warden next looks. */
static int64_t most_tasks(const struct caps *caps)
{
    struct sysinfo machine = { 0 };
    sysinfo(&machine);
    return caps->tier == TIER_LANDLOCK ? machine.procs + 2 * caps->pids : caps->pids + 1;
}

void enter_add_command(struct job *job)
{
    const struct caps *caps = &job->plan.caps;
    int64_t cpus = (int64_t)caps->cpus;
    buf_printf(&job->command,
               "/proc/self/fd/%d%c%d %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "%c",
               ENTER_PROGRAM_FD, 0, caps->tier, most_tasks(caps), caps->tmpfs_bytes,
               cpus + (!cpus || (double)cpus < caps->cpus), caps->wall_time_seconds, 0);
}

static void close_landlocks_gaps(struct filter *f)
{
    filter_add_all(f, REFUSED, unmediated);
    filter_add_all(f, SCMP_ACT_ERRNO(ENOTSUP), attribute_calls);
    filter_add_all(f, SCMP_ACT_NOTIFY, asked);
    /* One of a pair of datagram sockets can still send to any address. */
    filter_add_if(f, REFUSED, "socketpair", 1, SOCKET_KINDS, SOCK_DGRAM);
    filter_add_if(f, REFUSED, "socketpair", 1, SOCKET_KINDS, SOCK_RAW);
    filter_add(f, REFUSED, "socketpair", &SCMP_A0(SCMP_CMP_NE, AF_UNIX));
    filter_add(f, SCMP_ACT_ERRNO(ENOSYS), "openat2", NULL);
    /* File systems have ioctls that change a file which is open only for reading. Pipes and sockets
     * need just the terminal's family, from which any other differs in some bit. */
    for (uint32_t bit = 1 << 8; bit & IOCTL_FAMILY; bit <<= 1)
        filter_add_if(f, SCMP_ACT_ERRNO(ENOTTY), "ioctl", 1, bit, ~(uint32_t)TERMINAL_IOCTLS & bit);
    for (const char *const *call = on_a_process; *call; call++)
        filter_add(f, REFUSED, *call, &SCMP_A0(SCMP_CMP_NE, 0));
    if (confine_landlock_version() < LANDLOCK_WITH_TRUNCATE)
        filter_add(f, REFUSED, "truncate", NULL);
    if (confine_landlock_version() >= LANDLOCK_WITH_SCOPES)
        return;
    filter_add_all(f, SCMP_ACT_NOTIFY, signalling);
    filter_add_if(f, REFUSED, "fcntl", 1, ~0U, F_SETOWN);
    filter_add_if(f, REFUSED, "fcntl", 1, ~0U, F_SETOWN_EX);
}

static bool restrict_calls(enum tier tier, int *listener, struct err *e)
{
    struct filter f = { must_have(seccomp_init(SCMP_ACT_ALLOW)), 0 };
    filter_add_all(&f, REFUSED, never);
    filter_add_all(&f, SCMP_ACT_ERRNO(ENOSYS), absent);
    filter_add_if(&f, REFUSED, "clone", 0, CLONE_NEWUSER, CLONE_NEWUSER);
    filter_refuse_unseen_opens(&f);
    for (int number = NEWER_CALLS; number <= NEWEST_CALL && !f.error; number++)
        f.error = seccomp_rule_add(f.rules, SCMP_ACT_ERRNO(ENOSYS), number, 0);
    if (tier == TIER_LANDLOCK)
        close_landlocks_gaps(&f);
    else /* Such as vsock, which no network namespace holds. */
        filter_add(&f, SCMP_ACT_ERRNO(EAFNOSUPPORT), "socket", &SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    return filter_load(&f, tier == TIER_LANDLOCK ? listener : NULL, e);
}

static bool limit(__rlimit_resource_t resource, long most)
{
    struct rlimit now;
    TRY(getrlimit(resource, &now) == 0);
    now.rlim_cur = now.rlim_max = (rlim_t)most < now.rlim_max ? (rlim_t)most : now.rlim_max;
    return setrlimit(resource, &now) == 0;
}

static bool keep_cpus(long count)
{
    cpu_set_t set;
    TRY(sched_getaffinity(0, sizeof set, &set) == 0);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &set) && count-- <= 0)
            CPU_CLR(cpu, &set);
    return sched_setaffinity(0, sizeof set, &set) == 0;
}

/* Stays behind as the namespace's first process, and returns in a child. bubblewrap's own would be
 * outside the filter and the limits, and open to the recipe's ptrace(). */
static bool fork_from_init(struct err *e)
{
    int status = 0;
    pid_t recipe = prctl(PR_SET_DUMPABLE, 0) < 0 ? -1 : fork();
    if (recipe <= 0)
        return !recipe || fail_errno(e, "cannot start the recipe");
    closefrom(0);
    while (wait(&status) != recipe)
        continue;
    _exit(exit_code_of(status));
}

static bool confine(char *numbers, struct err *e)
{
    long tier = strtol(numbers, &numbers, 10), tasks = strtol(numbers, &numbers, 10);
    long bytes = strtol(numbers, &numbers, 10), cpus = strtol(numbers, &numbers, 10);
    long seconds = strtol(numbers, &numbers, 10);
    int listener = STDIN_FILENO;
    if (!seconds)
        return fail(e, "This program is started by tacet, not by hand.");
    TRY(tier == TIER_LANDLOCK || fork_from_init(e));
    /* With no namespace to end them, these two are for when the warden itself is killed. */
    bool is_bounded = tier != TIER_LANDLOCK ||
                      (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
                       limit(RLIMIT_CPU, (seconds + 1) * cpus) && limit(RLIMIT_FSIZE, bytes));
    if (!is_bounded || write(ENTER_CGROUP_FD, "0", 1) < 0 || !keep_cpus(cpus) ||
        !limit(RLIMIT_CORE, 0) || !limit(RLIMIT_NPROC, tasks))
        return fail_errno(e, "cannot set the limits");
    return (tier != TIER_LANDLOCK || ruleset_apply(ENTER_RULES_FD, e)) &&
           restrict_calls((enum tier)tier, &listener, e) &&
           channel_send_fd(&(struct channel){ .fd = ENTER_READY_FD }, listener, e);
}

void enter_main(char **words)
{
    struct err e;
    if (confine(*words++, &e) && (*words || fail(&e, "there is no recipe"))) {
        closefrom(ENTER_READY_FD);
        execvp(*words, words);
        fail_errno(&e, "cannot run %s", *words);
    }
    fprintf(stderr, "%s\n", e.text);
    _exit(CANNOT_RUN);
}

int exit_code_of(int status)
{
    enum { KILLED = 128 };
    return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED + WTERMSIG(status);
}
