/* Kernel-enforced limits, by Landlock and seccomp. None can be lifted, and children inherit them.
 */
#pragma once

#include <stddef.h>

#include "base/err.h"

enum access {
    ACCESS_READ,
    ACCESS_WRITE,  /* a folder in which to make, change and remove files */
    ACCESS_DEVICE, /* open for writing, and ioctl */
    ACCESS_RUN,    /* read and execute */
    ACCESS_OWN,    /* all but making devices */
};

/* A file, or a folder with all that is below it. One that does not exist is passed over. */
struct grant {
    const char *path;
    enum access access;
};

/* The kernel's Landlock version, or 0. */
int confine_landlock_version(void);
/* Leaves this process its open descriptors, `grants`, and the system calls that computing needs: no
 * network, no new programs, no signals to others. From then on no memory goes back to the kernel by
 * madvise(). Call it before starting threads. */
MUST bool confine_worker(const struct grant *grants, size_t count, struct err *e);
enum { LANDLOCK_WITH_SCOPES = 6 };
/* Landlock alone: leaves `grants` and, from that version on, signals to descendants only. */
MUST bool confine_files(const struct grant *grants, size_t count, struct err *e);
/* Gives up the network and every way to change a file that is not already open. */
MUST bool confine_air_gap(struct err *e);
