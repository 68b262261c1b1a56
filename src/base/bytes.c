#include "base/bytes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct slice slice_of(const char *text)
{
    return (struct slice){ (const uint8_t *)text, text ? strlen(text) : 0 };
}

struct slice slice_from(struct slice s, size_t offset)
{
    return offset < s.n ? (struct slice){ s.p + offset, s.n - offset } : slice_of("");
}

bool slice_equal(struct slice a, struct slice b)
{
    return a.n == b.n && slice_starts(a, b);
}

bool slice_starts(struct slice s, struct slice prefix)
{
    return s.n >= prefix.n && (!prefix.n || memcmp(s.p, prefix.p, prefix.n) == 0);
}

size_t slice_find(struct slice s, struct slice needle)
{
    if (!s.n || !needle.n)
        return s.n;
    /* ASan checks all of what memmem() is given, which would make reading lines quadratic. */
    const uint8_t *at =
        needle.n == 1 ? memchr(s.p, *needle.p, s.n) : memmem(s.p, s.n, needle.p, needle.n);
    return at ? (size_t)(at - s.p) : s.n;
}

static bool is_space(uint8_t c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

struct slice slice_trim(struct slice s)
{
    while (s.n && is_space(s.p[0]))
        s = slice_from(s, 1);
    while (s.n && is_space(s.p[s.n - 1]))
        s.n--;
    return s;
}

bool take(struct slice *in, size_t n, const char *what, struct slice *out, struct err *e)
{
    if (n > in->n)
        return fail(e, "%s: need %zu bytes, have %zu", what, n, in->n);
    *out = (struct slice){ in->p, n };
    *in = slice_from(*in, n);
    return true;
}

bool take_line(struct slice *in, struct slice *line)
{
    if (!in->n)
        return false;
    *line = (struct slice){ in->p, slice_find(*in, slice_of("\n")) };
    *in = slice_from(*in, line->n + 1);
    return true;
}

uint8_t *buf_room(struct buf *b, size_t n)
{
    if (n >= b->capacity - b->n) {
        if (n > SIZE_MAX / 4 - b->n)
            abort();
        size_t needed = b->n + n + 1, doubled = b->capacity ? b->capacity * 2 : 64;
        b->capacity = needed > doubled ? needed : doubled;
        b->p = must_have(realloc(b->p, b->capacity));
        b->p[b->n] = 0;
    }
    return b->p + b->n;
}

void buf_grew(struct buf *b, size_t n)
{
    b->n += n;
    b->p[b->n] = 0;
}

void buf_add(struct buf *b, struct slice s)
{
    uint8_t *room = buf_room(b, s.n);
    if (s.n)
        memcpy(room, s.p, s.n);
    buf_grew(b, s.n);
}

void buf_add_text(struct buf *b, const char *text)
{
    buf_add(b, slice_of(text));
}

char *text_format_list(const char *format, va_list args)
{
    char *text = NULL;
    return must_have(vasprintf(&text, format, args) < 0 ? NULL : text);
}

void buf_add_listed(struct buf *b, const char *text)
{
    buf_add(b, (struct slice){ (const uint8_t *)text, strlen(text) + 1 });
}

bool buf_has_listed(const struct buf *b, const char *text)
{
    for (const char *known = NULL; (known = buf_next_listed(b, known));)
        if (!strcmp(known, text))
            return true;
    return false;
}

const char *buf_next_listed(const struct buf *b, const char *previous)
{
    const char *next = previous ? previous + strlen(previous) + 1 : buf_text(b);
    return next < buf_text(b) + b->n ? next : NULL;
}

void buf_printf(struct buf *b, const char *format, ...)
{
    va_list args;
    SCOPED(free_scoped) char *text = NULL;
    va_start(args, format);
    int n = vasprintf(&text, format, args);
    va_end(args);
    buf_add(b, (struct slice){ must_have(n < 0 ? NULL : text), (size_t)n });
}

char *text_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_format_list(format, args);
    va_end(args);
    return text;
}

void buf_truncate(struct buf *b, size_t n)
{
    if (n >= b->n)
        return;
    explicit_bzero(b->p + n, b->n - n);
    b->n = n;
}

void buf_drop_front(struct buf *b, size_t n)
{
    struct slice rest = slice_from(buf_slice(b), n);
    if (rest.n)
        memmove(b->p, rest.p, rest.n);
    buf_truncate(b, rest.n);
}

struct slice buf_slice(const struct buf *b)
{
    return (struct slice){ (const uint8_t *)buf_text(b), b->n };
}

const char *buf_text(const struct buf *b)
{
    return b->p ? (const char *)b->p : "";
}

void buf_free(struct buf *b)
{
    free(b->p);
    *b = (struct buf){ 0 };
}

void *must_have(void *allocated)
{
    if (!allocated) {
        fputs("tacet: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void free_scoped(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}
