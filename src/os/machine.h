/* Facts about this machine, from /proc and /sys. */
#pragma once

#include <glob.h>

#include "base/bytes.h"

/* The number that follows `label` at the start of a line of the file, or -1. */
int64_t machine_number(const char *path, const char *label);
/* Whether the file can be read and starts with `prefix`. */
bool machine_file_starts(const char *path, const char *prefix);
/* Calls `visit` with the folder of this process's memory cgroup, then with each of its parents. */
void machine_each_cgroup(void (*visit)(const char *folder, void *context), void *context);
/* Bytes that can be taken before the kernel's OOM killer acts, here or in a cgroup. */
uint64_t machine_available_memory(void);
/* Physical cores that this process may use. */
int machine_cores(void);
/* The device nodes of GPUs, for globfree(). */
glob_t machine_gpu_nodes(void);
/* Whether the kernel zeroes every page that it frees. */
bool machine_clears_freed_pages(void);
