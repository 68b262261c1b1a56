/* Brings memory that will be read next into the cache, a slice at a time, between computations. */
#pragma once

#include "simd.h"

/* The addresses are never read, so they may lie outside any tensor. */
struct prefetcher {
    uintptr_t next, end;
    size_t slice;
};

INLINE struct prefetcher prefetcher_for(uintptr_t start, size_t size, int64_t slices)
{
    return (struct prefetcher){ start, start + size, size / (size_t)slices + 1 };
}

INLINE void prefetch_line(uintptr_t line)
{
    __asm__ volatile("prefetcht1 (%0)" : : "r"(line));
}

INLINE void prefetch_slice(struct prefetcher *p)
{
    uintptr_t stop = p->next + p->slice < p->end ? p->next + p->slice : p->end;
    uintptr_t line = p->next;
    for (; line < stop; line += CACHE_LINE)
        prefetch_line(line);
    p->next = line;
}
