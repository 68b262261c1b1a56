/* Borrowed and owned byte strings. Running out of memory aborts. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/err.h"

struct slice {
    const uint8_t *p;
    size_t n;
};

struct slice slice_of(const char *text);
/* The bytes from `offset` on; empty when that is past the end. */
struct slice slice_from(struct slice s, size_t offset);
bool slice_equal(struct slice a, struct slice b);
bool slice_starts(struct slice s, struct slice prefix);
/* The offset of the first `needle` in `s`, or `s.n`. */
size_t slice_find(struct slice s, struct slice needle);
/* Without ASCII white space at either end. */
struct slice slice_trim(struct slice s);
/* Moves `n` bytes from the front of `in` to `out`. Failure changes nothing. */
MUST bool take(struct slice *in, size_t n, const char *what, struct slice *out, struct err *e);
/* Moves the next line, without its LF, to `line`. False when `in` is empty. */
bool take_line(struct slice *in, struct slice *line);

/* Starts as { 0 }. Once anything was added, a NUL follows the `n` bytes. */
struct buf {
    uint8_t *p;
    size_t n, capacity;
};

/* Room for `n` more bytes at the end; buf_grew() then counts those that were filled. */
uint8_t *buf_room(struct buf *b, size_t n);
void buf_grew(struct buf *b, size_t n);
void buf_add(struct buf *b, struct slice s);
void buf_add_text(struct buf *b, const char *text);
PRINTF(2, 3) void buf_printf(struct buf *b, const char *format, ...);
/* A buf as an array of one type. */
#define BUF_PUSH(b, item) buf_add(b, (struct slice){ (const uint8_t *)&(item), sizeof(item) })
#define BUF_ITEMS(b, type) ((type *)(b)->p)
#define BUF_COUNT(b, type) ((b)->n / sizeof(type))
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration takes none. */
#define BUF_EACH(b, type, item)                                                                    \
    for (type *item = (void *)(b)->p; item && (const uint8_t *)item < (b)->p + (b)->n; item++)
/* NOLINTEND(bugprone-macro-parentheses) */
/* A buf as a list of texts, each with its NUL. */
void buf_add_listed(struct buf *b, const char *text);
bool buf_has_listed(const struct buf *b, const char *text);
/* The text after `previous`, or the first if that is NULL. NULL after the last. */
const char *buf_next_listed(const struct buf *b, const char *previous);
/* Both zero the bytes that they remove. */
void buf_truncate(struct buf *b, size_t n);
void buf_drop_front(struct buf *b, size_t n);
struct slice buf_slice(const struct buf *b);
/* Never NULL. */
const char *buf_text(const struct buf *b);
void buf_free(struct buf *b);

/* Returns `allocated`, or aborts if it is NULL. */
__attribute__((returns_nonnull)) void *must_have(void *allocated);
/* A string for the caller to free. */
PRINTF(1, 2) char *text_format(const char *format, ...);
PRINTF(1, 0) char *text_format_list(const char *format, va_list args);
/* For SCOPED: takes the address of any pointer that came from malloc. */
void free_scoped(void *pointer_to_pointer);
