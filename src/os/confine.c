#include "os/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "os/filter.h"
#include "os/machine.h"

/* Rights of later Landlock versions than the headers may know. */
#define FS_TRUNCATE (1ULL << 14)
#define FS_IOCTL_DEV (1ULL << 15)
#define FS_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define FS_OF_A_FILE                                                                               \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |   \
     FS_TRUNCATE | FS_IOCTL_DEV)

static const uint64_t rights_of[] = {
    [ACCESS_READ] = FS_READ,
    [ACCESS_WRITE] = FS_READ | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |
                     LANDLOCK_ACCESS_FS_REMOVE_FILE | FS_TRUNCATE,
    [ACCESS_DEVICE] = FS_READ | LANDLOCK_ACCESS_FS_WRITE_FILE | FS_IOCTL_DEV,
    [ACCESS_RUN] = FS_READ | LANDLOCK_ACCESS_FS_EXECUTE,
    [ACCESS_OWN] = ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK),
};

/* clang-format off */
static const char *const computing_calls[] = {
    "read", "readv", "pread64", "write", "writev", "close", "lseek", "dup", "fadvise64",
    "fstat", "newfstatat", "statx", "stat", "lstat", "access", "faccessat", "faccessat2",
    "readlink", "readlinkat", "getdents64", "getcwd", "sendto", "recvmsg", "poll", "ppoll",
    "brk", "mmap", "munmap", "mprotect", "mremap", "mlock", "munlock",
    "futex", "set_robust_list", "rseq", "membarrier", "sched_yield", "sched_getaffinity",
    "nanosleep", "clock_nanosleep", "clock_gettime", "clock_getres", "gettimeofday", "times",
    "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall",
    "getpid", "gettid", "getuid", "geteuid", "getgid", "getegid", "getcpu", "getrandom",
    "getrlimit", "getrusage", "sysinfo", "uname", "exit", "exit_group", NULL };
static const char *const writing_calls[] = {
    "pwrite64", "ftruncate", "fsync", "fdatasync", "unlink", "unlinkat", NULL };
/* What GPU drivers add. */
static const char *const device_calls[] = {
    "ioctl", "eventfd2", "pipe2", "memfd_create", "ftruncate", "fallocate", "epoll_create1",
    "epoll_ctl", "epoll_wait", "epoll_pwait", "statfs", "fstatfs", "get_mempolicy", NULL };
static const char *const air_gap_denied_calls[] = {
    "socket", "connect", "bind", "io_uring_setup", "truncate", NULL };
/* clang-format on */

int confine_landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return version > 0 ? (int)version : 0;
}

/* Of all the rights that this kernel knows, `free_rights` stay unrestricted. */
static bool begin(uint64_t free_rights, uint64_t scopes, struct ruleset *out, struct err *e)
{
    static const int rights_in_version[] = { 0, 13, 14, 15, 15, 16 };
    int version = confine_landlock_version();
    *out = (struct ruleset){ -1, ((1ULL << rights_in_version[version < 5 ? version : 5]) - 1) &
                                     ~free_rights };
    if (!version)
        return fail(e, "the kernel lacks Landlock: it needs Linux 5.13 or later, with 'landlock' "
                       "in its lsm= boot parameter");
    const uint64_t attributes[] = { out->handled, 0, scopes }; /* An older kernel takes zeros. */
    out->fd = (int)syscall(SYS_landlock_create_ruleset, attributes, sizeof attributes, 0);
    return out->fd >= 0 || fail_errno(e, "Landlock refused a rule set");
}

bool ruleset_begin(struct ruleset *out, struct err *e)
{
    enum { ABSTRACT_SOCKETS = 1, SIGNALS = 2 };
    bool has_scopes = confine_landlock_version() >= LANDLOCK_WITH_SCOPES;
    return begin(0, has_scopes ? ABSTRACT_SOCKETS | SIGNALS : 0, out, e);
}

bool ruleset_add(const struct ruleset *rules, int file, enum access access, struct err *e)
{
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return true;
    struct landlock_path_beneath_attr rule = {
        rights_of[access] & rules->handled & (S_ISDIR(status.st_mode) ? ~0ULL : FS_OF_A_FILE), file
    };
    return syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
           fail_errno(e, "Landlock refused a rule");
}

bool ruleset_apply(int fd, struct err *e)
{
    return (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            syscall(SYS_landlock_restrict_self, fd, 0) == 0) ||
           fail_errno(e, "Landlock refused to confine this process");
}

static bool restrict_files(uint64_t free_rights, const struct grant *grants, size_t count,
                           struct err *e)
{
    struct ruleset rules;
    TRY(begin(free_rights, 0, &rules, e));
    SCOPED(fd_close) int fd = rules.fd;
    for (size_t i = 0; i < count; i++) {
        SCOPED(fd_close) int file = open(grants[i].path, O_PATH | O_CLOEXEC);
        TRY(ruleset_add(&rules, file, grants[i].access, e) || fail_within(e, "%s", grants[i].path));
    }
    return ruleset_apply(fd, e);
}

static bool restrict_calls(bool writes, bool devices, struct err *e)
{
    static const uint32_t harmless_fcntls[] = { F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC };
    struct filter filter = { must_have(seccomp_init(SCMP_ACT_ERRNO(EPERM))), 0 };
    filter_add_all(&filter, SCMP_ACT_ALLOW, computing_calls);
    if (devices)
        filter_add_all(&filter, SCMP_ACT_ALLOW, device_calls);
    /* Before version 3, Landlock lets a reader truncate. */
    filter_add_if_opens(&filter, SCMP_ACT_ALLOW, O_TRUNC, 0);
    if (writes) {
        filter_add_all(&filter, SCMP_ACT_ALLOW, writing_calls);
        filter_add_if_opens(&filter, SCMP_ACT_ALLOW, O_ACCMODE, O_WRONLY);
        filter_add_if_opens(&filter, SCMP_ACT_ALLOW, O_ACCMODE, O_RDWR);
    }
    for (size_t i = 0; i < COUNT(harmless_fcntls); i++)
        filter_add_if(&filter, SCMP_ACT_ALLOW, "fcntl", 1, ~0U, harmless_fcntls[i]);
    /* Threads only. seccomp cannot see clone3's flags, and ENOSYS makes glibc use clone. */
    filter_add_if(&filter, SCMP_ACT_ALLOW, "clone", 0, CLONE_THREAD, CLONE_THREAD);
    filter_add(&filter, SCMP_ACT_ERRNO(ENOSYS), "clone3", NULL);
    filter_add_if(&filter, SCMP_ACT_ALLOW, "tgkill", 0, ~0U, (uint32_t)getpid());
    filter_add_if(&filter, SCMP_ACT_ALLOW, "prlimit64", 0, ~0U, 0);
    filter_add_if(&filter, SCMP_ACT_ALLOW, "prctl", 0, ~0U, PR_SET_NAME);
    /* glibc discards an ended thread's stack by madvise, unwiped. Any advice but reading ahead
     * succeeds and does nothing. */
    filter_add(&filter, SCMP_ACT_ALLOW, "madvise", &SCMP_A2(SCMP_CMP_LE, MADV_WILLNEED));
    filter_add(&filter, SCMP_ACT_ERRNO(0), "madvise", &SCMP_A2(SCMP_CMP_GT, MADV_WILLNEED));
    return filter_load(&filter, NULL, e);
}

bool confine_worker(const struct grant *grants, size_t count, struct err *e)
{
    bool writes = false, devices = false;
    for (size_t i = 0; i < count; i++) {
        writes |= grants[i].access == ACCESS_WRITE;
        devices |= grants[i].access == ACCESS_DEVICE;
    }
    return (restrict_files(0, grants, count, e) && restrict_calls(writes, devices, e)) ||
           fail_as_setup(e);
}

bool confine_air_gap(struct err *e)
{
    SCOPED(globfree) glob_t gpus = machine_gpu_nodes();
    SCOPED(free_scoped) struct grant *grants = must_have(calloc(gpus.gl_pathc + 1, sizeof *grants));
    for (size_t i = 0; i <= gpus.gl_pathc; i++)
        grants[i] = (struct grant){ i ? gpus.gl_pathv[i - 1] : "/dev/null", ACCESS_DEVICE };
    if (!restrict_files(FS_READ | LANDLOCK_ACCESS_FS_EXECUTE, grants, gpus.gl_pathc + 1, e))
        return fail_as_setup(e);
    struct filter filter = { must_have(seccomp_init(SCMP_ACT_ALLOW)), 0 };
    filter_add_all(&filter, SCMP_ACT_ERRNO(EPERM), air_gap_denied_calls);
    filter_refuse_unseen_opens(&filter);
    return filter_load(&filter, NULL, e) || fail_as_setup(e);
}
