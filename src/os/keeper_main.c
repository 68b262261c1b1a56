#include "os/keeper.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "os/raw.h"

enum { GRACE_SECONDS = 3 };

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif
#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* The owner can write to a keeper's stack, so a keeper must be able to do no more than its owner.
 */
static const struct sock_filter filter[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    ALLOW(pread64),
    ALLOW(write),
    ALLOW(close),
    ALLOW(ppoll),
    ALLOW(restart_syscall),
    ALLOW(pidfd_send_signal),
    ALLOW(exit),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
};

/* Holding any other descriptor would keep the owner's pipes and locks open. */
static bool close_others(const struct keeper_plan *plan)
{
    int last = plan->owner > plan->ready ? plan->owner : plan->ready;
    last = plan->tether > last ? plan->tether : last;
    last = plan->space.pagemap > last ? plan->space.pagemap : last;
    for (int fd = 0; fd < last; fd++)
        if (fd != plan->owner && fd != plan->ready && fd != plan->tether &&
            fd != plan->space.pagemap)
            raw_syscall(SYS_close, fd, 0, 0, 0, 0);
    return raw_syscall(SYS_close_range, last + 1, ~0U, 0, 0, 0) == 0;
}

static bool prepare(struct keeper_plan *plan)
{
    uint64_t every_signal = ~0ULL;
    struct sock_fprog program = { sizeof filter / sizeof *filter, (struct sock_filter *)filter };
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&every_signal, 0, sizeof every_signal, 0);
    raw_syscall(SYS_prctl, PR_SET_NAME, (long)"tacet-keeper", 0, 0, 0);
    if (raw_syscall(SYS_setsid, 0, 0, 0, 0, 0) < 0 || !close_others(plan))
        return false;
    plan->space.maps = (int)raw_syscall(SYS_openat, AT_FDCWD, (long)"/proc/self/maps", 0, 0, 0);
    return plan->space.maps >= 0 && raw_syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           raw_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&program, 0, 0) == 0;
}

/* Waits until either is readable or `limit` has passed, and says whether the first is. */
static bool await(int first, int second, struct timespec *limit)
{
    struct pollfd fds[] = { { first, POLLIN, 0 }, { second, POLLIN, 0 } };
    while (raw_syscall(SYS_ppoll, (long)fds, 2, (long)limit, 0, 0) < 0)
        continue;
    return fds[0].revents != 0;
}

int keeper_main(void *argument)
{
    struct keeper_plan *plan = argument;
    if (!prepare(plan))
        return 1;
    raw_syscall(SYS_write, plan->ready, (long)"", 1, 0, 0);
    raw_syscall(SYS_close, plan->ready, 0, 0, 0, 0);

    /* An owner that has lost its controller gets a moment to clear its GPU buffers. */
    struct timespec grace = { .tv_sec = GRACE_SECONDS };
    if (!await(plan->owner, plan->tether, NULL) && !await(plan->owner, -1, &grace)) {
        raw_syscall(SYS_pidfd_send_signal, plan->owner, SIGKILL, 0, 0, 0);
        await(plan->owner, -1, NULL);
    }
    struct page_walk walk = { pages_zero, NULL, 0, 0, 0 };
    pages_walk(&plan->space, &walk);
    if (plan->tether >= 0) {
        raw_syscall(SYS_write, plan->tether, (long)&walk.bytes, sizeof walk.bytes, 0, 0);
        await(plan->tether, -1, NULL);
    }
    return 0;
}
