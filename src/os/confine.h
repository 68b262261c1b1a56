/* Kernel-enforced limits, by Landlock and seccomp. None can be lifted, and children inherit them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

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

enum { LANDLOCK_WITH_TRUNCATE = 3, LANDLOCK_WITH_SCOPES = 6 };
/* Landlock alone, for a process that another prepares. The caller closes `fd`. */
struct ruleset {
    int fd;
    uint64_t handled;
};
/* It allows no file yet and, with scopes, no signal to a process outside. */
MUST bool ruleset_begin(struct ruleset *out, struct err *e);
/* A negative `file` is passed over. */
MUST bool ruleset_add(const struct ruleset *rules, int file, enum access access, struct err *e);
MUST bool ruleset_apply(int fd, struct err *e);

/* Gives up the network and every way to change a file that is not already open. */
MUST bool confine_air_gap(struct err *e);
