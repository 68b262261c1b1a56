/* The last step before a recipe, in its own process: limits, Landlock and seccomp. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/channel.h"
#include "os/confine.h"
#include "os/filter.h"
#include "warden/warden.h"

enum { NEWER_CALLS = 452, NEWEST_CALL = 511, CANNOT_RUN = 127, SOCKET_KINDS = 0xf };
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
    "futimesat", "truncate", "inotify_add_watch", "ioprio_set", "setpriority", NULL };
static const char *const attribute_calls[] = {
    "setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr",
    "getxattr", "lgetxattr", NULL };
static const char *const on_a_process[] = {
    "prlimit64", "sched_setscheduler", "sched_setparam", "sched_setattr", NULL };
static const char *const signalling[] = {
    "kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal", NULL };
/* The warden answers these: see requests.h. */
static const char *const asked[] = {
    "chmod", "fchmod", "fchmodat", "utimensat", "fork", "vfork", NULL };
/* clang-format on */

void enter_add_command(struct job *job)
{
    const struct caps *caps = &job->plan.caps;
    int64_t cpus = (int64_t)caps->cpus;
    buf_printf(&job->command, "/proc/self/fd/%d%c%d %" PRId64 " %" PRId64 " %" PRId64 "%c",
               ENTER_PROGRAM_FD, 0, caps->tier, caps->pids, caps->tmpfs_bytes,
               cpus + (!cpus || (double)cpus < caps->cpus), 0);
}

static void close_landlocks_gaps(struct filter *f)
{
    static const uint32_t file_ioctls[] = { FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION };
    filter_add_all(f, REFUSED, unmediated);
    filter_add_all(f, SCMP_ACT_ERRNO(ENOTSUP), attribute_calls);
    filter_add_all(f, SCMP_ACT_NOTIFY, asked);
    filter_add_if(f, SCMP_ACT_NOTIFY, "clone", 0, CLONE_NEWUSER, 0);
    /* One of a pair of datagram sockets can still send to any address. */
    filter_add_if(f, REFUSED, "socketpair", 1, SOCKET_KINDS, SOCK_DGRAM);
    filter_add_if(f, REFUSED, "socketpair", 1, SOCKET_KINDS, SOCK_RAW);
    filter_add(f, REFUSED, "socketpair", &SCMP_A0(SCMP_CMP_NE, AF_UNIX));
    filter_add_if(f, REFUSED, "open", 1, O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY);
    filter_add_if(f, REFUSED, "openat", 2, O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY);
    filter_add(f, SCMP_ACT_ERRNO(ENOSYS), "openat2", NULL);
    for (size_t i = 0; i < COUNT(file_ioctls); i++)
        filter_add_if(f, REFUSED, "ioctl", 1, ~0U, file_ioctls[i]);
    for (const char *const *call = on_a_process; *call; call++)
        filter_add(f, REFUSED, *call, &SCMP_A0(SCMP_CMP_NE, 0));
    if (confine_landlock_version() >= LANDLOCK_WITH_SCOPES)
        return;
    filter_add_all(f, SCMP_ACT_NOTIFY, signalling);
    filter_add_if(f, REFUSED, "fcntl", 1, ~0U, F_SETOWN);
    filter_add_if(f, REFUSED, "fcntl", 1, ~0U, F_SETOWN_EX);
    filter_add_if(f, REFUSED, "ioctl", 1, ~0U, FIOSETOWN);
    filter_add_if(f, REFUSED, "ioctl", 1, ~0U, SIOCSPGRP);
}

static bool restrict_calls(enum tier tier, int *listener, struct err *e)
{
    struct filter f = { must_have(seccomp_init(SCMP_ACT_ALLOW)), 0 };
    filter_add_all(&f, REFUSED, never);
    filter_add_all(&f, SCMP_ACT_ERRNO(ENOSYS), absent);
    filter_add_if(&f, REFUSED, "clone", 0, CLONE_NEWUSER, CLONE_NEWUSER);
    for (int number = NEWER_CALLS; number <= NEWEST_CALL && !f.error; number++)
        f.error = seccomp_rule_add(f.rules, SCMP_ACT_ERRNO(ENOSYS), number, 0);
    if (tier == TIER_LANDLOCK)
        close_landlocks_gaps(&f);
    else /* Such as vsock, which no network namespace holds. */
        filter_add(&f, SCMP_ACT_ERRNO(EAFNOSUPPORT), "socket", &SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    return filter_load(&f, tier == TIER_LANDLOCK ? listener : NULL, e);
}

static bool limit(int resource, long most)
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

/* Moves `*words` on to the recipe's. */
static bool confine(char ***words, struct err *e)
{
    SCOPED(buf_free) struct buf grants = { 0 };
    char *numbers = **words;
    long tier = strtol(numbers, &numbers, 10), pids = strtol(numbers, &numbers, 10);
    long bytes = strtol(numbers, &numbers, 10), cpus = strtol(numbers, &numbers, 10);
    for (++*words; **words && strcmp(**words, "--") != 0; ++*words) {
        struct grant grant = { **words + 1, (enum access)(***words - '0') };
        BUF_PUSH(&grants, grant);
    }
    if (!pids || !**words || !*++*words)
        return fail(e, "This program is started by tacet, not by hand.");
    /* Without a namespace, RLIMIT_NPROC would count all the user's processes. In one it counts
     * bubblewrap's too. */
    if (write(ENTER_CGROUP_FD, "0", 1) < 0 || !keep_cpus(cpus) || !limit(RLIMIT_CORE, 0) ||
        !(tier == TIER_LANDLOCK ? limit(RLIMIT_FSIZE, bytes) : limit(RLIMIT_NPROC, pids + 1)))
        return fail_errno(e, "cannot set the limits");
    int listener = STDIN_FILENO;
    return (tier != TIER_LANDLOCK ||
            confine_files(BUF_ITEMS(&grants, struct grant), BUF_COUNT(&grants, struct grant), e)) &&
           restrict_calls((enum tier)tier, &listener, e) &&
           channel_send_fd(&(struct channel){ .fd = ENTER_READY_FD }, listener, e);
}

void enter_main(char **words)
{
    struct err e;
    if (confine(&words, &e)) {
        closefrom(ENTER_READY_FD);
        execvp(*words, words);
        fail_errno(&e, "cannot run %s", *words);
    }
    fprintf(stderr, "%s\n", e.text);
    _exit(CANNOT_RUN);
}
