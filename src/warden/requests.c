#include "warden/requests.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "os/beneath.h"
#include "warden/usage.h"

enum { GO_ON = 1 };

static bool peek(const struct seccomp_notif *call, uint64_t address, void *out, size_t n)
{
    SCOPED(free_scoped) char *path = text_format("/proc/%u/mem", call->pid);
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && pread(fd, out, n, (off_t)address) > 0;
}

/* What the caller means by a descriptor and, unless its address is 0, a path. */
static int open_target(const struct seccomp_notif *call, int at, uint64_t address, int flags)
{
    static const char own[] = "/proc/self/";
    char name[PATH_MAX + 1] = "";
    if (address && !peek(call, address, name, PATH_MAX))
        return -1;
    SCOPED(free_scoped)
    char *start = at == AT_FDCWD ? text_format("/proc/%u/cwd", call->pid)
                                 : text_format("/proc/%u/fd/%d", call->pid, at);
    SCOPED(free_scoped)
    char *path = !strncmp(name, own, strlen(own))
                     ? text_format("/proc/%u/%s", call->pid, name + strlen(own))
                 : *name == '/' ? text_format("%s", name)
                                : text_format("%s%s%s", start, *name ? "/" : "", name);
    return open(path, O_PATH | O_CLOEXEC | (*name && flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0));
}

/* The check and the change are made on one descriptor, so nothing can be swapped in between. */
static int change(const struct job *job, int target, mode_t mode, const struct timespec *times)
{
    SCOPED(fd_close) int fd = target;
    char real[PATH_MAX] = "";
    if (fd < 0)
        return -errno;
    SCOPED(free_scoped) char *path = text_format("/proc/self/fd/%d", fd);
    if (readlink(path, real, sizeof real - 1) < 0 || !path_is_within(real, job->stage) ||
        !strcmp(real, job->stage))
        return -EPERM;
    return (times ? utimensat(AT_FDCWD, path, times, 0) : chmod(path, mode & ACCESSPERMS)) < 0
               ? -errno
               : 0;
}

/* The recipe has a session of its own, so a group with one of its processes has no others. */
static int admit_signal(pid_t target)
{
    SCOPED(buf_free) struct buf processes = usage_processes();
    BUF_EACH (&processes, const struct process, p)
        if (!target || p->pid == target || (target < -1 && p->group == -target))
            return GO_ON;
    return kill(target, 0) < 0 && errno == ESRCH ? -ESRCH : -EPERM;
}

/* 0, minus an errno, or GO_ON. */
static int judge(const struct job *job, const struct seccomp_notif *call)
{
    const __u64 *arg = call->data.args;
    int number = call->data.nr;
    struct timespec times[] = { { 0, UTIME_NOW }, { 0, UTIME_NOW } };
    if (number == SCMP_SYS(chmod))
        return change(job, open_target(call, AT_FDCWD, arg[0], 0), (mode_t)arg[1], NULL);
    if (number == SCMP_SYS(fchmod))
        return change(job, open_target(call, (int)arg[0], 0, 0), (mode_t)arg[1], NULL);
    if (number == SCMP_SYS(fchmodat))
        return change(job, open_target(call, (int)arg[0], arg[1], 0), (mode_t)arg[2], NULL);
    if (number == SCMP_SYS(utimensat))
        return arg[2] && !peek(call, arg[2], times, sizeof times)
                   ? -EFAULT
                   : change(job, open_target(call, (int)arg[0], arg[1], (int)arg[3]), 0, times);
    if (number == SCMP_SYS(setsid) || number == SCMP_SYS(setpgid))
        return GO_ON;
    return number == SCMP_SYS(pidfd_send_signal) ? -ENOSYS : admit_signal((pid_t)arg[0]);
}

void requests_answer(const struct job *job, int listener)
{
    struct seccomp_notif call = { 0 };
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    int verdict = judge(job, &call);
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){ call.id, 0, verdict == GO_ON ? 0 : verdict,
                                        verdict == GO_ON ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0 });
}
