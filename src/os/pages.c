#include "os/pages.h"

#include "os/raw.h"

#define PRESENT (1ULL << 63)
#define SWAPPED (1ULL << 62)
#define FILE_BACKED (1ULL << 61)

enum { ENTRIES_AT_ONCE = 2048, LINE_KEPT = 128, SMALLEST_PAGE = 4096 };

typedef uint64_t chunk __attribute__((vector_size(16), may_alias));

bool pages_are_zero(const void *start, size_t length)
{
    const chunk *p = start;
    for (size_t i = 0; i < length / sizeof *p; i += 8) {
        chunk any = (p[i] | p[i + 1]) | (p[i + 2] | p[i + 3]) | (p[i + 4] | p[i + 5]) |
                    (p[i + 6] | p[i + 7]);
        if (any[0] | any[1])
            return false;
    }
    return true;
}

void pages_zero(uintptr_t start, size_t length, void *unused)
{
    (void)unused;
    for (uintptr_t page = start; page < start + length; page += SMALLEST_PAGE) {
        /* Writing to the kernel's shared zero page would allocate memory. */
        if (pages_are_zero((const void *)page, SMALLEST_PAGE))
            continue;
        volatile chunk *p = (volatile chunk *)page;
#pragma GCC unroll 8
        for (size_t i = 0; i < SMALLEST_PAGE / sizeof *p; i++)
            p[i] = (chunk){ 0, 0 };
    }
}

static void visit_run(struct page_walk *walk, uintptr_t start, uintptr_t end)
{
    if (start == end)
        return;
    walk->bytes += end - start;
    if (walk->visit)
        walk->visit(start, end - start, walk->context);
}

bool pages_walk_range(const struct address_space *space, uintptr_t start, uintptr_t end,
                      struct page_walk *walk)
{
    uint64_t entries[ENTRIES_AT_ONCE];
    size_t page = space->page_size;
    uintptr_t at = (start + page - 1) / page * page, run = at;
    while (at + page <= end) {
        size_t wanted = (end - at) / page < ENTRIES_AT_ONCE ? (end - at) / page : ENTRIES_AT_ONCE;
        long got =
            raw_syscall(SYS_pread64, space->pagemap, (long)entries,
                        (long)(wanted * sizeof *entries), (long)(at / page * sizeof *entries), 0);
        if (got <= 0)
            return false;
        for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, at += page) {
            /* NOLINTNEXTLINE(clang-analyzer-core.*): the system call filled it. */
            if ((entries[i] & (PRESENT | SWAPPED)) && !(entries[i] & FILE_BACKED))
                continue;
            visit_run(walk, run, at);
            run = at + page;
        }
    }
    visit_run(walk, run, at);
    return true;
}

static const char *read_hex(const char *p, uintptr_t *value)
{
    for (*value = 0; (*p >= '0' && *p <= '9') || (*p >= 'a' && *p <= 'f'); p++)
        *value = *value * 16 + (uintptr_t)(*p <= '9' ? *p - '0' : *p - 'a' + 10);
    return *p ? p + 1 : p;
}

static bool starts(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

static bool maps_device(const char *line)
{
    while (*line && *line != '/')
        line++;
    return starts(line, "/dev/") && !starts(line, "/dev/zero");
}

/* AddressSanitizer reserves terabytes, which hold no content and take minutes to list. */
static bool is_sanitizer_shadow(uintptr_t start, uintptr_t end)
{
#ifdef TACET_SANITIZED
    return start >= 0x7fff7000 && end <= 0x10007fff8000;
#else
    (void)start, (void)end;
    return false;
#endif
}

/* `line` is like "55d0c1a2b000-55d0c1a4c000 rw-p 00000000 00:00 0    [heap]". */
static bool walk_region(const struct address_space *space, const char *line, struct page_walk *walk)
{
    uintptr_t start, end;
    const char *mode = read_hex(read_hex(line, &start), &end);
    if (!starts(mode, "rw"))
        return true;
    if (!(starts(mode, "rw-p") || starts(mode, "rwxp")) || maps_device(mode) ||
        is_sanitizer_shadow(start, end)) {
        walk->regions_skipped++;
        return true;
    }
    walk->regions++;
    return pages_walk_range(space, start, end, walk);
}

bool pages_walk(const struct address_space *space, struct page_walk *walk)
{
    char text[4096], line[LINE_KEPT];
    size_t kept = 0;
    long offset = 0, got;
    bool whole = true;
    while ((got = raw_syscall(SYS_pread64, space->maps, (long)text, sizeof text, offset, 0)) > 0) {
        offset += got;
        for (long i = 0; i < got; i++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.*): the system call filled it. */
            if (text[i] == '\n') {
                line[kept] = 0;
                kept = 0;
                whole &= walk_region(space, line, walk);
            } else if (kept + 1 < sizeof line) {
                line[kept++] = text[i];
            }
        }
    }
    return whole && got == 0 && offset > 0;
}
