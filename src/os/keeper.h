/* A keeper is a process that shares its owner's address space, so that the memory outlives the
 * owner, and zeroes it when the owner has ended, however that came about. */
#pragma once

#include "os/pages.h"

/* Lives in a shared mapping, beside the keeper's stack: the wipe leaves those alone. */
struct keeper_plan {
    struct address_space space; /* the keeper opens `maps` for itself */
    int owner;                  /* a pidfd */
    int ready;                  /* gets one byte when the keeper is confined */
    /* A socket, or -1. When its other end closes, the keeper soon kills the owner. After the wipe
     * it sends the number of bytes covered, as a uint64_t, and holds the zeroed memory for
     * inspection until the other end closes. */
    int tether;
};

/* `argument` is the plan. */
int keeper_main(void *argument);
