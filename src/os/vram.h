/* What NVIDIA's driver says of a process's GPU memory, before and after that process ends. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

/* Bytes over all GPUs, or -1 where the driver did not say. */
struct vram_reading {
    int64_t process_bytes, device_bytes;
};

/* Starts as { 0 }, which stands for a process that used no GPU. */
struct vram {
    pid_t pid;
    const struct vram_source *source; /* NULL if none answered */
    struct vram_reading before, after;
};

/* Tries NVML, `nvidia-smi` compute-apps and `nvidia-smi pmon`, and keeps the first that gives a
 * figure for `pid`, else the first that answers. Like the next, it gives up after a few seconds. */
void vram_before(pid_t pid, struct vram *out);
/* Asks the same source again. Does nothing if there is none. */
void vram_after(struct vram *vram);
/* Sets `key` to the readings, their source, and what they can prove. */
void vram_write(const struct vram *vram, struct node parent, const char *key);
