/* Keeping content out of swap. */
#pragma once

#include <stdbool.h>

enum swap_cover {
    SWAP_EXPOSED, /* there is swap in clear, and this process can reach it */
    SWAP_ABSENT,
    SWAP_HARMLESS, /* all of it is in RAM or encrypted */
    SWAP_CGROUP,
    SWAP_LOCKED,
};
extern const char *const swap_cover_names[];
extern const char swap_fix[];

/* Says what protects this process, locking its memory when nothing else does and it may. */
enum swap_cover swap_keep_out(void);
/* When this process is exposed and the user's systemd can make a scope without swap, runs this
 * program again inside one, with the same arguments. Otherwise returns. */
void swap_restart_in_scope(char *const argv[]);
