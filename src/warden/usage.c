#include "warden/usage.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "os/beneath.h"
#include "os/machine.h"

enum { BLOCK = 512, BYTES_FOR_A_NAME = 1024, DEEPEST = 256, TICKS_FIELD = 9, THREADS_FIELD = 15 };

static bool read_process(int proc, const char *name, struct process *out)
{
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "%.20s/stat", name);
    SCOPED(fd_close) int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    char *rest = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    TRY(rest);
    out->pid = (pid_t)strtol(name, NULL, 10);
    out->parent = (pid_t)strtol(rest + strlen(") S"), &rest, 10);
    out->group = (pid_t)strtol(rest, &rest, 10);
    for (int i = 0; i < THREADS_FIELD; i++) {
        out->threads = (int64_t)strtoull(rest, &rest, 10);
        out->ticks = i + 1 == TICKS_FIELD ? out->threads : out->ticks;
    }
    return true;
}

struct buf usage_processes(void)
{
    SCOPED(buf_free) struct buf all = { 0 };
    SCOPED(folder_close) DIR *proc = must_have(opendir("/proc"));
    struct buf ours = { 0 };
    struct process process = { 0 };
    for (const char *name; (name = folder_next(proc));)
        if (isdigit((unsigned char)*name) && read_process(dirfd(proc), name, &process))
            BUF_PUSH(&all, process);
    for (size_t i = 0; i <= BUF_COUNT(&ours, struct process); i++) {
        pid_t parent = i ? BUF_ITEMS(&ours, struct process)[i - 1].pid : getpid();
        BUF_EACH (&all, struct process, p) {
            if (p->parent != parent)
                continue;
            BUF_PUSH(&ours, *p);
            p->parent = -1;
        }
    }
    return ours;
}

int64_t usage_of_tasks(const struct buf *processes)
{
    int64_t total = 0;
    BUF_EACH (processes, const struct process, p)
        total += p->threads;
    return total;
}

/* From the first thread that has the figures: the main one may have ended. Negative if none has. */
static int64_t sum(pid_t pid, const char *file, const char *anonymous, const char *shared)
{
    SCOPED(free_scoped) char *tasks = text_format("/proc/%d/task", pid);
    SCOPED(folder_close) DIR *folder = opendir(tasks);
    for (const char *name; folder && (name = folder_next(folder));) {
        SCOPED(free_scoped) char *path = text_format("%s/%s/%s", tasks, name, file);
        int64_t own = machine_number(path, anonymous);
        if (own >= 0)
            return 1024 * (own + machine_number(path, shared));
    }
    return -1;
}

/* The exact figure makes the kernel walk every page, so it is asked for only near the cap. */
int64_t usage_of_memory(const struct buf *processes, int64_t cap)
{
    int64_t total = 0;
    for (int exactly = 0; exactly < 2 && (!exactly || total > cap); exactly++) {
        total = 0;
        BUF_EACH (processes, const struct process, p) {
            int64_t bytes = exactly ? sum(p->pid, "smaps_rollup", "Pss_Anon:", "Pss_Shmem:") : -1;
            bytes = bytes < 0 ? sum(p->pid, "status", "RssAnon:", "RssShmem:") : bytes;
            total += bytes > 0 ? bytes : 0;
        }
    }
    return total;
}

/* What is nested too deep to be counted counts as too much. A folder that the recipe has locked is
 * opened. */
static int64_t add_up(int parent, const char *name, int depth)
{
    SCOPED(folder_close) DIR *folder = folder_open_beneath(parent, name);
    int64_t total = depth < DEEPEST ? 0 : INT64_MAX >> 16;
    if (!folder && errno == EACCES && fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0)
        folder = folder_open_beneath(parent, name);
    for (struct stat status; folder && total < INT64_MAX >> 16 && (name = folder_next(folder));)
        if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            total +=
                BYTES_FOR_A_NAME + (S_ISDIR(status.st_mode) ? add_up(dirfd(folder), name, depth + 1)
                                                            : status.st_blocks * BLOCK);
    return total;
}

int64_t usage_of_folder(int folder)
{
    return add_up(folder, ".", 0);
}

int64_t usage_of_deleted_files(const struct buf *processes)
{
    int64_t total = 0;
    BUF_EACH (processes, const struct process, p) {
        SCOPED(free_scoped) char *path = text_format("/proc/%d/fd", p->pid);
        SCOPED(folder_close) DIR *fds = opendir(path);
        struct stat status;
        for (const char *name; fds && (name = folder_next(fds));)
            if (fstatat(dirfd(fds), name, &status, 0) == 0 && S_ISREG(status.st_mode) &&
                !status.st_nlink)
                total += status.st_blocks * BLOCK;
    }
    return total;
}
