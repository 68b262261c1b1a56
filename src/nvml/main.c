/* tacet-nvml prints what NVIDIA's management library says of GPU memory, in bytes:
 *
 *     device USED        once for each GPU
 *     process PID HELD   then once for each entry in its lists of processes
 *
 * It is a program of its own so that the library, which may hang, start threads or fork, is never
 * loaded into a process that holds content. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>

enum { MOST_PROCESSES = 4096 };

/* NVML's nvmlMemory_t and nvmlProcessInfo_v2_t. Every function returns 0 for success. */
struct memory {
    unsigned long long total, free, used;
};
struct process {
    unsigned pid;
    unsigned long long used; /* all ones when it is not available */
    unsigned gpu_instance, compute_instance;
};

static bool print_processes(void *nvml, const char *function, void *device)
{
    static struct process found[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    int (*list)(void *, unsigned *, struct process *) = dlsym(nvml, function);
    if (!list || list(device, &count, found) != 0)
        return false;
    for (unsigned i = 0; i < count; i++)
        printf("process %u %llu\n", found[i].pid, found[i].used);
    return true;
}

int main(void)
{
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!nvml)
        return 1;
    int (*start)(void) = dlsym(nvml, "nvmlInit_v2");
    int (*count_devices)(unsigned *) = dlsym(nvml, "nvmlDeviceGetCount_v2");
    int (*open_device)(unsigned, void **) = dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2");
    int (*read_memory)(void *, struct memory *) = dlsym(nvml, "nvmlDeviceGetMemoryInfo");
    unsigned count = 0;
    if (!start || !count_devices || !open_device || !read_memory || start() != 0 ||
        count_devices(&count) != 0 || !count)
        return 1;
    for (unsigned i = 0; i < count; i++) {
        void *device = NULL;
        struct memory memory;
        if (open_device(i, &device) != 0)
            return 1;
        if (read_memory(device, &memory) == 0)
            printf("device %llu\n", memory.used);
        else
            puts("device -");
        /* A Vulkan program may be in either list, or in both. */
        if (!print_processes(nvml, "nvmlDeviceGetComputeRunningProcesses_v3", device) ||
            !print_processes(nvml, "nvmlDeviceGetGraphicsRunningProcesses_v3", device))
            return 1;
    }
    return 0;
}
