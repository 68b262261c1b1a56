/* Shares numbered items of work between threads of uneven speed. Each thread walks a run of its
 * own from the front, so it can prefetch the next item, and then takes from the back of others'. */
#pragma once

#include "node.h"

#include <stdalign.h>
#include <stdatomic.h>

struct share {
    alignas(CACHE_LINE) _Atomic uint64_t run; /* The end in the high half, the begin in the low. */
};

/* Gives one thread its run of the items, which must number less than 2^32. A barrier must follow
 * before any thread takes. shares has one element for each thread. */
void share_start(struct share *shares, int index, int threads, int64_t items);

/* Returns an item that no other thread gets, or -1 when none is left. */
int64_t share_take(struct share *shares, const struct thread *thread);
