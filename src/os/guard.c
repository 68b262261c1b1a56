#include "os/guard.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "os/keeper.h"
#include "os/machine.h"

enum { KEEPER_STACK = 128 << 10, STACK_SCRUBBED = 256 << 10 };

static struct guard guard;
static bool guarded;

static bool open_proc(const char *process, const char *name, int *fd, struct err *e)
{
    SCOPED(free_scoped) char *path = text_format("/proc/%s/%s", process, name);
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    return *fd >= 0 || fail_errno(e, "cannot open %s", path);
}

static bool start_keeper(int index, int owner, int tether, struct err *e)
{
    int ready[2];
    char *stack =
        mmap(NULL, KEEPER_STACK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED || pipe2(ready, O_CLOEXEC) < 0)
        return fail_errno(e, "cannot prepare a keeper");
    SCOPED(fd_close) int reader = ready[0];
    struct keeper_plan *plan = (struct keeper_plan *)stack;
    *plan = (struct keeper_plan){ guard.space, owner, ready[1], tether };
    pid_t pid = clone(keeper_main, stack + KEEPER_STACK, CLONE_VM | CLONE_UNTRACED, plan);
    fd_close(&ready[1]);
    if (pid < 0)
        return fail_errno(e, "cannot start a keeper");
    if (TEMP_FAILURE_RETRY(read(reader, &(char){ 0 }, 1)) != 1)
        return fail(e, "a keeper could not confine itself: the kernel must offer seccomp filters");
    guard.keepers[index] = pid;
    SCOPED(free_scoped) char *process = text_format("%d", pid);
    return open_proc(process, "maps", &guard.keeper_maps[index], e);
}

static bool begin(int tether, struct err *e)
{
    /* The kernel does not clear a page that it takes back, or one that it copies into a huge page.
     * The controller's free() wipes, so it may give large blocks back. */
    if (tether >= 0) {
        mallopt(M_MMAP_MAX, 0);
        mallopt(M_TRIM_THRESHOLD, -1);
    }
    mallopt(M_TOP_PAD, 1 << 20);
    mallopt(M_ARENA_MAX, 1);
    enum { EXCEPT_ADVISED = 2 }; /* since Linux 6.18 */
    if (prctl(PR_SET_THP_DISABLE, 1, EXCEPT_ADVISED, 0, 0) < 0)
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);

    guard.swap = swap_keep_out();
    guard.space.page_size = (size_t)getpagesize();
    TRY(open_proc("self", "pagemap", &guard.space.pagemap, e));
    TRY(open_proc("self", "maps", &guard.space.maps, e));
    TRY(open_proc("self", "mem", &guard.space.mem, e));
    SCOPED(fd_close) int owner = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (owner < 0)
        return fail_errno(e, "the kernel offers no pidfd");
    for (int i = 0; i < KEEPERS; i++)
        TRY(start_keeper(i, owner, tether, e));
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail_errno(e, "cannot bar core dumps");
    return true;
}

bool guard_begin(int tether, struct err *e)
{
    guarded = guarded || begin(tether, e);
    if (guarded)
        return true;
    fail_as_setup(e);
    return fail_within(e, "memory cannot be protected");
}

const struct guard *guard_current(void)
{
    return guarded ? &guard : NULL;
}

int guard_keepers_alive(void)
{
    int alive = 0;
    for (int i = 0; i < KEEPERS; i++)
        alive += waitpid(guard.keepers[i], NULL, WNOHANG | __WALL) == 0;
    return alive;
}

bool guard_is_traced(void)
{
    return machine_number("/proc/self/status", "TracerPid:") > 0;
}

__attribute__((noinline, no_sanitize_address)) void scrub_stack(void)
{
    char used[STACK_SCRUBBED];
    explicit_bzero(used, sizeof used);
}

/* The calling convention lets a callee change every register that is cleared here. */
__attribute__((noinline)) void scrub_registers(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        __asm__ volatile(".irp r,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                         "vpxord %zmm\\r, %zmm\\r, %zmm\\r\n.endr");
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroall");
    else
        __asm__ volatile(".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                         "pxor %xmm\\r, %xmm\\r\n.endr");
#else
    __asm__ volatile(".irp r,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                     "movi v\\r\\().16b, #0\n.endr");
#endif
}
