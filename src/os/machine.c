#include "os/machine.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

static struct buf read_small(const char *path)
{
    struct buf text = { 0 };
    if (!file_read(path, 1 << 20, &text, &(struct err){ 0 }))
        buf_free(&text);
    return text;
}

int64_t machine_number(const char *path, const char *label)
{
    SCOPED(buf_free) struct buf text = read_small(path);
    for (struct slice rest = buf_slice(&text), line; take_line(&rest, &line);) {
        if (!slice_starts(line, slice_of(label)))
            continue;
        char *start = (char *)line.p + strlen(label), *end;
        int64_t value = strtoll(start, &end, 10);
        return end == start ? -1 : value;
    }
    return -1;
}

bool machine_file_starts(const char *path, const char *prefix)
{
    SCOPED(buf_free) struct buf text = read_small(path);
    return text.n && slice_starts(buf_slice(&text), slice_of(prefix));
}

void machine_each_cgroup(void (*visit)(const char *folder, void *context), void *context)
{
    SCOPED(buf_free) struct buf text = read_small("/proc/self/cgroup");
    const char *version_1 = strstr(buf_text(&text), ":memory:");
    const char *entry = version_1 ? version_1 : strstr(buf_text(&text), "0::");
    const char *path = entry ? strchr(entry, '/') : NULL;
    if (!path)
        return;
    const char *root = version_1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
    SCOPED(free_scoped) char *folder = text_format("%s%.*s", root, (int)strcspn(path, "\n"), path);
    for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = 0)
        visit(folder, context);
}

static int64_t cgroup_number(const char *folder, const char *file, const char *label)
{
    SCOPED(free_scoped) char *path = text_format("%s/%s", folder, file);
    return machine_number(path, label);
}

static void limit_memory(const char *folder, void *least)
{
    static const char *const versions[][2] = { { "memory.max", "anon " },
                                               { "memory.limit_in_bytes", "total_rss " } };
    for (size_t i = 0; i < COUNT(versions); i++) {
        int64_t limit = cgroup_number(folder, versions[i][0], "");
        if (limit < 0 || limit > INT64_MAX / 2)
            continue;
        int64_t used = cgroup_number(folder, "memory.stat", versions[i][1]);
        uint64_t left = limit > used ? (uint64_t)(limit - used) : 0;
        if (left < *(uint64_t *)least)
            *(uint64_t *)least = left;
    }
}

uint64_t machine_available_memory(void)
{
    int64_t kib = machine_number("/proc/meminfo", "MemAvailable:");
    uint64_t least = kib < 0 ? INT64_MAX : (uint64_t)kib * 1024;
    machine_each_cgroup(limit_memory, &least);
    return least;
}

static void limit_cores(const char *folder, void *least)
{
    SCOPED(free_scoped) char *path = text_format("%s/cpu.max", folder);
    SCOPED(buf_free) struct buf text = read_small(path);
    char *rest;
    long quota = strtol(buf_text(&text), &rest, 10), period = strtol(rest, NULL, 10);
    if (quota > 0 && period > 0 && (quota + period - 1) / period < *(int *)least)
        *(int *)least = (int)((quota + period - 1) / period);
}

int machine_cores(void)
{
    cpu_set_t allowed, cores;
    CPU_ZERO(&cores);
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return 1;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        SCOPED(free_scoped)
        char *path = text_format("/sys/devices/system/cpu/cpu%zu/topology/core_cpus_list", cpu);
        int64_t first_sibling = machine_number(path, "");
        CPU_SET(first_sibling < 0 ? cpu : (size_t)first_sibling, &cores);
    }
    int count = CPU_COUNT(&cores);
    machine_each_cgroup(limit_cores, &count);
    return count;
}

glob_t machine_gpu_nodes(void)
{
    glob_t nodes = { 0 };
    glob("/dev/{dri/renderD*,nvidia*,kfd,dxg}", GLOB_BRACE, NULL, &nodes);
    return nodes;
}

bool machine_clears_freed_pages(void)
{
    SCOPED(buf_free) struct buf text = read_small("/proc/cmdline");
    return strstr(buf_text(&text), "init_on_free=1") || strstr(buf_text(&text), "init_on_free=on");
}
