#include "share.h"

void share_start(struct share *shares, int index, int threads, int64_t items)
{
    struct span run = span_part(items, index, threads);
    atomic_store_explicit(&shares[index].run, (uint64_t)run.end << 32 | (uint64_t)run.begin,
                          memory_order_relaxed);
}

static int64_t take_from(struct share *share, bool front)
{
    uint64_t run = atomic_load_explicit(&share->run, memory_order_relaxed);
    for (;;) {
        int64_t begin = (uint32_t)run;
        int64_t end = (uint32_t)(run >> 32);
        if (begin == end)
            return -1;
        uint64_t rest = front ? run + 1 : run - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak_explicit(&share->run, &run, rest, memory_order_relaxed,
                                                  memory_order_relaxed))
            return front ? begin : end - 1;
    }
}

int64_t share_take(struct share *shares, const struct thread *thread)
{
    int64_t item = take_from(&shares[thread->index], true);
    for (int i = 1; item < 0 && i < thread->count; i++)
        item = take_from(&shares[(thread->index + i) % thread->count], false);
    return item;
}
