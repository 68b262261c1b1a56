#include "sandbox/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "os/beneath.h"
#include "os/machine.h"

#define NAME "tacet-recipe-"
enum { LIST_LIMIT = 1 << 16, REMOVAL_TRIES = 100 };

static int open_knob(const struct cgroup *cgroup, const char *name)
{
    SCOPED(free_scoped) char *path = text_format("%s/%s", cgroup->path, name);
    return open(path, O_WRONLY | O_CLOEXEC);
}

static bool set(const struct cgroup *cgroup, const char *name, int64_t value)
{
    SCOPED(fd_close) int fd = open_knob(cgroup, name);
    return fd >= 0 && dprintf(fd, "%" PRId64, value) > 0;
}

/* Root owns every cgroup, so for root it takes systemd's mark. */
static bool is_delegated(const char *folder)
{
    struct stat status;
    return geteuid() ? stat(folder, &status) == 0 && status.st_uid == geteuid()
                     : getxattr(folder, "user.delegate", NULL, 0) > 0;
}

/* Those whose controller was killed. The kernel keeps one that is in use. */
static void remove_abandoned(const char *parent)
{
    SCOPED(folder_close) DIR *folder = opendir(parent);
    for (const char *name; folder && (name = folder_next(folder));)
        if (!strncmp(name, NAME, strlen(NAME)) &&
            kill((pid_t)strtol(name + strlen(NAME), NULL, 10), 0) < 0 && errno == ESRCH)
            unlinkat(dirfd(folder), name, AT_REMOVEDIR);
}

struct cgroup cgroup_make(const struct caps *caps)
{
    SCOPED(buf_free) struct buf list = { 0 };
    struct cgroup made = { .processes = -1 };
    if (!file_read("/proc/self/cgroup", LIST_LIMIT, &list, &(struct err){ 0 }) ||
        !slice_starts(buf_slice(&list), slice_of("0::/")))
        return made;
    SCOPED(free_scoped)
    char *own = text_format("/sys/fs/cgroup%s", buf_text(&list) + strlen("0::"));
    const char *parent = dirname(own);
    if (!is_delegated(parent))
        return made;
    remove_abandoned(parent);
    made.path = text_format("%s/" NAME "%d", parent, getpid());
    if ((mkdir(made.path, 0755) < 0 && errno != EEXIST) ||
        !set(&made, "memory.max", caps->memory_bytes) || !set(&made, "memory.oom.group", 1) ||
        !set(&made, "pids.max", caps->pids) ||
        (!set(&made, "memory.swap.max", 0) && errno != ENOENT) ||
        (made.processes = open_knob(&made, "cgroup.procs")) < 0)
        cgroup_remove(&made);
    return made;
}

bool cgroup_ran_out_of_memory(const struct cgroup *cgroup)
{
    SCOPED(free_scoped)
    char *events = cgroup->path ? text_format("%s/memory.events", cgroup->path) : NULL;
    return events && machine_number(events, "oom_kill ") > 0;
}

void cgroup_remove(struct cgroup *cgroup)
{
    fd_close(&cgroup->processes);
    for (int i = 0; cgroup->path && rmdir(cgroup->path) < 0 && errno == EBUSY && i < REMOVAL_TRIES;
         i++) {
        set(cgroup, "cgroup.kill", 1);
        usleep(1000);
    }
    free(cgroup->path);
    cgroup->path = NULL;
}
