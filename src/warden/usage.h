/* What the warden's descendants take up. It is a subreaper, so none can leave its tree. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"

struct process {
    pid_t pid, parent, group;
    int64_t threads, ticks; /* the latter in user mode */
};

/* A struct process for each descendant. */
struct buf usage_processes(void);
/* Processes and threads. */
int64_t usage_of_tasks(const struct buf *processes);
/* Anonymous and shared memory. A page that several have mapped counts once in all. */
int64_t usage_of_memory(const struct buf *processes, int64_t cap);
int64_t usage_of_folder(int folder);
/* Files that are open, but no longer in any folder. */
int64_t usage_of_deleted_files(const struct buf *processes);
