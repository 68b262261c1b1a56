/* The pages of a process that can hold content: private, writable, and written to at least once.
 * Nothing here uses libc or writable globals, so a keeper can run it while it zeroes them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Descriptors of /proc/PID/{maps,pagemap,mem}, opened while that was still allowed. */
struct address_space {
    int maps, pagemap, mem;
    size_t page_size;
};

struct page_walk {
    /* Called for each run of adjacent pages. */
    void (*visit)(uintptr_t start, size_t length, void *context);
    void *context;
    /* Counted by the walk. Skipped regions are writable but shared, or map a device. */
    uint64_t bytes, regions, regions_skipped;
};

/* False if any part of the address space could not be listed. */
bool pages_walk(const struct address_space *space, struct page_walk *walk);
/* The same for the whole pages between two addresses. */
bool pages_walk_range(const struct address_space *space, uintptr_t start, uintptr_t end,
                      struct page_walk *walk);
/* Whole pages only. */
bool pages_are_zero(const void *start, size_t length);
/* A `visit` that zeroes pages of this address space. */
void pages_zero(uintptr_t start, size_t length, void *unused);
