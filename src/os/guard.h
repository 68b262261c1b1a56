/* What every process does to itself before it holds content. */
#pragma once

#include <sys/types.h>

#include "base/err.h"
#include "os/pages.h"
#include "os/swap.h"

enum { KEEPERS = 2 };

struct guard {
    struct address_space space; /* this process's own */
    pid_t keepers[KEEPERS];
    int keeper_maps[KEEPERS]; /* each lists the address space for as long as its keeper lives */
    enum swap_cover swap;
};

/* Stops a worker's allocator from returning memory, keeps out of swap if it can, starts the
 * keepers, and bars core dumps and other processes. `tether` is as in keeper.h. Call it before
 * starting threads; a second call does nothing. */
MUST bool guard_begin(int tether, struct err *e);
/* NULL until guard_begin() has succeeded. */
const struct guard *guard_current(void);
int guard_keepers_alive(void);
/* Whether a debugger or tracer is attached, which only root or the parent can arrange. */
bool guard_is_traced(void);
/* Zeroes the stack that earlier calls used, below the caller's frame. */
void scrub_stack(void);
/* The kernel saves the vector registers of a waiting or ended thread, and never clears that copy.
 */
void scrub_registers(void);
