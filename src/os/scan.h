/* Searching memory for content. */
#pragma once

#include "base/bytes.h"
#include "os/pages.h"

/* Anything shorter than MARKER_LEAST turns up by chance. */
enum { MARKER_LEAST = 12, MARKER_MOST = 48, MARKERS_MOST = 8 };

/* A piece of content, so to be wiped like any other. */
struct marker {
    uint8_t bytes[MARKER_MOST];
    size_t n;
};

struct markers {
    struct marker list[MARKERS_MOST];
    size_t count;
};

struct scan {
    bool complete; /* every page was listed and read */
    uint64_t bytes, regions, regions_skipped;
    uint64_t bytes_not_zero; /* in whole pages */
    uint64_t matches[MARKERS_MOST];
    uintptr_t found_at[MARKERS_MOST]; /* the last match */
};

/* The most varied stretch of `content`, as least like anything else. Too short a one has n == 0 and
 * matches nothing. */
void marker_set(struct marker *marker, struct slice content);
bool marker_is_in(const struct marker *marker, struct slice text);
/* Searches this process in place, apart from `markers` itself. It must be guarded. */
struct scan scan_self(const struct markers *markers);
/* The same while other threads run, for a process whose free() wipes. */
struct scan scan_self_among_threads(const struct markers *markers);
/* Searches another process through its `mem`. The kernel passes what is read through a page that it
 * does not clear, so this is only for memory that should be wiped by now. */
struct scan scan_other(const struct address_space *space, const struct markers *markers);
/* Whether `marker` is at `address` there. Reads a byte at a time, to leave no copy in that page. */
bool scan_confirm(const struct address_space *space, const struct marker *marker,
                  uintptr_t address);
uint64_t scan_total(const struct scan *scan);
