/* libnvidia-ml.so.1 with two GPUs, on each of which another program holds 100 MiB. While the
 * process that the file "pid" beside this library names is alive, it holds 300 MiB on the first,
 * where it is in both lists, and 20 MiB on the second, as a graphics process. */
#include <dlfcn.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define MIB (1ULL << 20)

typedef struct {
    unsigned long long total, free, used;
} nvmlMemory_t;
typedef struct {
    unsigned int pid;
    unsigned long long usedGpuMemory;
    unsigned int gpuInstanceId, computeInstanceId;
} nvmlProcessInfo_t;
enum { SUCCESS = 0, UNINITIALIZED = 1, INVALID_ARGUMENT = 2, INSUFFICIENT_SIZE = 7 };

static unsigned long long held[] = { 300 * MIB, 20 * MIB };
static int pid;

int nvmlInit_v2(void)
{
    Dl_info self;
    char copy[4096], path[4200];
    dladdr(held, &self);
    snprintf(copy, sizeof copy, "%s", self.dli_fname);
    snprintf(path, sizeof path, "%s/pid", dirname(copy));
    FILE *file = fopen(path, "r");
    if (!file)
        return UNINITIALIZED;
    if (fscanf(file, "%d", &pid) != 1 || kill(pid, 0) != 0)
        memset(held, 0, sizeof held);
    return fclose(file);
}

int nvmlDeviceGetCount_v2(unsigned int *count)
{
    *count = 2;
    return pid ? SUCCESS : UNINITIALIZED;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned int index, unsigned long long **device)
{
    *device = held + index % 2;
    return index < 2 ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetMemoryInfo(const unsigned long long *device, nvmlMemory_t *memory)
{
    *memory = (nvmlMemory_t){ 8100 * MIB, 8000 * MIB - *device, 100 * MIB + *device };
    return SUCCESS;
}

static int list(unsigned long long bytes, unsigned int *count, nvmlProcessInfo_t *infos)
{
    unsigned int room = *count;
    *count = bytes ? 2 : 1;
    if (room < *count)
        return INSUFFICIENT_SIZE;
    infos[0] = (nvmlProcessInfo_t){ 1, 100 * MIB, ~0U, ~0U };
    if (bytes)
        infos[1] = (nvmlProcessInfo_t){ (unsigned int)pid, bytes, ~0U, ~0U };
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const unsigned long long *device, unsigned int *count,
                                            nvmlProcessInfo_t *infos)
{
    return list(device == held ? *device : 0, count, infos);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(const unsigned long long *device, unsigned int *count,
                                             nvmlProcessInfo_t *infos)
{
    return list(*device, count, infos);
}
