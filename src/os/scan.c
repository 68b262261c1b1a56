#include "os/scan.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/guard.h"

enum { WINDOW = 128 << 10, PAGE = 4096, PLACES_TRIED = 16 };

struct search {
    const struct address_space *space;
    const struct markers *markers;
    bool is_own;
    uint8_t *window; /* NULL to search in place */
    struct scan scan;
};

static size_t distinct_bytes(const uint8_t *p, size_t n)
{
    size_t count = 0;
    for (size_t i = 0; i < n; i++)
        count += !memchr(p, p[i], i);
    return count;
}

void marker_set(struct marker *marker, struct slice content)
{
    size_t n = content.n < MARKER_MOST ? content.n : MARKER_MOST, best = 0;
    *marker = (struct marker){ .n = n < MARKER_LEAST ? 0 : n };
    for (size_t place = 0; marker->n && place <= PLACES_TRIED; place++) {
        const uint8_t *at = content.p + (content.n - n) * place / PLACES_TRIED;
        size_t variety = distinct_bytes(at, n);
        if (variety > best)
            memcpy(marker->bytes, at, n);
        best = variety > best ? variety : best;
    }
}

bool marker_is_in(const struct marker *marker, struct slice text)
{
    return slice_find(text, (struct slice){ marker->bytes, marker->n }) < text.n;
}

typedef uint8_t lanes __attribute__((vector_size(16), aligned(1)));
typedef uint64_t halves __attribute__((vector_size(16)));

/* memmem() crawls when both sides are mostly zeros, as token ids and heaps are, and under
 * AddressSanitizer it objects to freed memory. This looks for two bytes that are not zero first. */
__attribute__((no_sanitize_address)) static const uint8_t *
find(const uint8_t *p, size_t n, const uint8_t *needle, size_t length)
{
    size_t first = 0, last = length - 1;
    while (first < last && !needle[first])
        first++;
    while (last > first && !needle[last])
        last--;
    const lanes firsts = (lanes){ 0 } + needle[first], lasts = (lanes){ 0 } + needle[last];
    for (size_t at = 0; at + length <= n;) {
        for (; at + length + sizeof(lanes) <= n; at += sizeof(lanes)) {
            halves both = (halves)((*(const lanes *)(p + at + first) == firsts) &
                                   (*(const lanes *)(p + at + last) == lasts));
            if (both[0] | both[1])
                break;
        }
        for (size_t stop = at + sizeof(lanes); at < stop && at + length <= n; at++) {
            size_t same = 0;
            while (same < length && p[at + first] == needle[first] && p[at + same] == needle[same])
                same++;
            if (same == length)
                return p + at;
        }
    }
    return NULL;
}

/* Counts the matches that start in the `length` bytes at `p`; `readable` may reach further. */
static void match(struct search *s, const uint8_t *p, size_t length, size_t readable,
                  uintptr_t address)
{
    for (size_t i = 0; i < s->markers->count; i++) {
        const struct marker *marker = &s->markers->list[i];
        if (!marker->n)
            continue;
        const uint8_t *end =
            p + (length + marker->n - 1 < readable ? length + marker->n - 1 : readable);
        for (const uint8_t *at = p; (at = find(at, (size_t)(end - at), marker->bytes, marker->n));
             at++) {
            uintptr_t found = address + (uintptr_t)(at - p);
            if (s->is_own && (found - (uintptr_t)s->markers < sizeof *s->markers ||
                              (s->window && found - (uintptr_t)s->window < WINDOW + MARKER_MOST)))
                continue;
            s->scan.matches[i]++;
            s->scan.found_at[i] = found;
        }
    }
}

/* Another thread may unmap a page at any moment. What is gone holds nothing. */
static void copy_own(struct search *s, uintptr_t start, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t n =
            process_vm_readv(getpid(), &(struct iovec){ s->window + done, length - done }, 1,
                             &(struct iovec){ (void *)(start + done), length - done }, 1, 0);
        s->scan.complete &= n > 0 || errno == EFAULT;
        if (n <= 0)
            memset(s->window + done, 0,
                   (size_t)(n = length - done < PAGE ? (ssize_t)(length - done) : PAGE));
        done += (size_t)n;
    }
}

static void search_run(uintptr_t start, size_t length, void *context)
{
    struct search *s = context;
    for (size_t done = 0; done < length; done += WINDOW) {
        size_t n = length - done < WINDOW ? length - done : WINDOW;
        size_t readable = length - done > n ? n + MARKER_MOST : n;
        const uint8_t *p = s->window ? s->window : (const uint8_t *)(start + done);
        if (s->window && s->is_own) {
            copy_own(s, start + done, readable);
        } else if (s->window && pread(s->space->mem, s->window, readable, (off_t)(start + done)) !=
                                    (ssize_t)readable) {
            s->scan.complete = false;
            continue;
        }
        size_t not_zero = 0;
        for (size_t page = 0; page < n; page += PAGE)
            not_zero += pages_are_zero(p + page, PAGE) ? 0 : PAGE;
        s->scan.bytes_not_zero += not_zero;
        if (not_zero)
            match(s, p, n, readable, start + done);
    }
}

static struct scan search(const struct address_space *space, const struct markers *markers,
                          bool is_own, bool in_place)
{
    SCOPED(free_scoped) uint8_t *window = in_place ? NULL : must_have(malloc(WINDOW + MARKER_MOST));
    struct search s = { space, markers, is_own, window, { .complete = true } };
    struct page_walk walk = { .visit = search_run, .context = &s };
    bool listed = pages_walk(space, &walk);
    scrub_registers();
    s.scan.complete &= listed;
    s.scan.bytes = walk.bytes;
    s.scan.regions = walk.regions;
    s.scan.regions_skipped = walk.regions_skipped;
    return s.scan;
}

struct scan scan_self(const struct markers *markers)
{
    return search(&guard_current()->space, markers, true, true);
}

struct scan scan_self_among_threads(const struct markers *markers)
{
    /* One search's window would be a copy for another to find. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct scan scan = search(&guard_current()->space, markers, true, false);
    pthread_mutex_unlock(&lock);
    return scan;
}

struct scan scan_other(const struct address_space *space, const struct markers *markers)
{
    return search(space, markers, false, false);
}

bool scan_confirm(const struct address_space *space, const struct marker *marker, uintptr_t address)
{
    uint8_t byte;
    for (size_t i = 0; i < marker->n; i++)
        TRY(pread(space->mem, &byte, 1, (off_t)(address + i)) == 1 && byte == marker->bytes[i]);
    return marker->n > 0;
}

uint64_t scan_total(const struct scan *scan)
{
    uint64_t total = 0;
    for (size_t i = 0; i < MARKERS_MOST; i++)
        total += scan->matches[i];
    return total;
}
