#include "os/swap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "os/machine.h"
#include "os/spawn.h"

const char *const swap_cover_names[] = {
    "exposed", "no_swap", "swap_in_ram_or_encrypted", "cgroup_without_swap", "memory_locked", NULL
};
const char swap_fix[] = "encrypt the swap or turn it off (sudo swapoff -a), or set "
                        "'memlock unlimited' for this user in /etc/security/limits.conf";

/* `device` is a block device's folder in /sys. */
static bool is_harmless(const char *device)
{
    SCOPED(free_scoped) char *uuid = text_format("%s/dm/uuid", device);
    SCOPED(free_scoped) char *zram = text_format("%s/comp_algorithm", device);
    SCOPED(free_scoped) char *backing = text_format("%s/backing_dev", device);
    SCOPED(free_scoped) char *pattern = text_format("%s/slaves/*", device);
    if (machine_file_starts(uuid, "CRYPT-LUKS") || machine_file_starts(uuid, "CRYPT-PLAIN"))
        return true;
    if (access(zram, F_OK) == 0)
        return !machine_file_starts(backing, "/");
    SCOPED(globfree) glob_t beneath = { 0 };
    if (glob(pattern, 0, NULL, &beneath) != 0)
        return false;
    for (size_t i = 0; i < beneath.gl_pathc; i++)
        TRY(is_harmless(beneath.gl_pathv[i]));
    return true;
}

static bool area_is_harmless(struct slice line)
{
    SCOPED(free_scoped)
    char *path = text_format("%.*s", (int)strcspn((const char *)line.p, " \t\n"), line.p);
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    dev_t id = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
    SCOPED(free_scoped) char *device = text_format("/sys/dev/block/%u:%u", major(id), minor(id));
    return is_harmless(device);
}

static enum swap_cover machine_cover(void)
{
    SCOPED(buf_free) struct buf text = { 0 };
    if (!file_read("/proc/swaps", 1 << 20, &text, &(struct err){ 0 }))
        return machine_number("/proc/meminfo", "SwapTotal:") == 0 ? SWAP_ABSENT : SWAP_EXPOSED;
    enum swap_cover cover = SWAP_ABSENT;
    struct slice rest = buf_slice(&text), line;
    take_line(&rest, &line); /* the heading */
    while (cover != SWAP_EXPOSED && take_line(&rest, &line))
        cover = area_is_harmless(line) ? SWAP_HARMLESS : SWAP_EXPOSED;
    return cover;
}

static void find_swap_limit(const char *folder, void *found)
{
    SCOPED(free_scoped) char *path = text_format("%s/memory.swap.max", folder);
    *(bool *)found |= machine_number(path, "") == 0;
}

/* Under a limit, locking future memory would only make later allocations fail. */
static bool may_lock_everything(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_max == RLIM_INFINITY)
        return true;
    size_t beyond = limit.rlim_max + (size_t)getpagesize();
    void *probe = mmap(NULL, beyond, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    return probe != MAP_FAILED && munmap(probe, beyond) == 0;
}

enum swap_cover swap_keep_out(void)
{
    enum swap_cover cover = machine_cover();
    if (cover != SWAP_EXPOSED)
        return cover;
    bool limited = false;
    machine_each_cgroup(find_swap_limit, &limited);
    if (limited)
        return SWAP_CGROUP;
    bool locked = may_lock_everything() && mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0 &&
                  machine_number("/proc/self/status", "VmLck:") > 0;
    return locked ? SWAP_LOCKED : SWAP_EXPOSED;
}

void swap_restart_in_scope(char *const argv[])
{
    static const char tried[] = "TACET_IN_SCOPE";
    /* systemd logs a scope's description, which would otherwise be the command line. */
    static const char *const scope[] = { "systemd-run",
                                         "--user",
                                         "--scope",
                                         "--quiet",
                                         "--description=tacet",
                                         "--property=MemorySwapMax=0",
                                         "--" };
    if (getenv(tried) || swap_keep_out() != SWAP_EXPOSED)
        return;
    size_t count = 0;
    while (argv[count])
        count++;
    SCOPED(free_scoped)
    const char **command = must_have(calloc(COUNT(scope) + count + 2, sizeof *command));
    memcpy(command, scope, sizeof scope);
    command[COUNT(scope)] = "true";
    if (!spawn_and_wait(command, NULL, &(struct err){ 0 }))
        return;
    SCOPED(free_scoped) char *self = own_program_path();
    memcpy(command + COUNT(scope), argv, count * sizeof *argv);
    command[COUNT(scope)] = self;
    setenv(tried, "1", 1);
    execvp(command[0], (char *const *)command);
}
