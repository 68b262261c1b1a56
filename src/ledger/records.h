/* The file of lines: locking it, finding a place in it, and reading on from there. */
#pragma once

#include <sys/types.h>

#include "ledger/line.h"

/* The file as it was at one moment. Whole lines never change, so what lies before `end` can be read
 * without the lock. Starts as { 0 }. */
struct records {
    char *path;
    int fd;     /* -1 when there is no file yet */
    off_t end;  /* of the last whole line */
    off_t size; /* more than `end` when the last line is torn */
};

/* Takes the ledger's one lock, which is held until records_unlock() or records_close(). A reader
 * shares it, creates nothing, and takes a missing file as an empty one. */
MUST bool records_lock(struct records *r, const char *folder, bool to_write, struct err *e);
void records_unlock(struct records *r);
/* For readers that need no more than the lines. */
MUST bool records_open(struct records *r, const char *folder, struct err *e);
void records_close(struct records *r);

/* Replaces `out` with the bytes between two offsets. */
MUST bool records_read(const struct records *r, off_t from, off_t to, struct buf *out,
                       struct err *e);
/* The start of the line that holds the byte at `offset`. */
MUST bool records_line_start(const struct records *r, off_t offset, off_t *out, struct err *e);
/* The start of the first line whose seq is at least `seq`, or `end`, by bisection. */
MUST bool records_find(const struct records *r, int64_t seq, off_t *out, struct err *e);
/* Replaces `out` with the line of this seq, which must exist. `records` is a struct records. */
MUST bool records_fetch(const void *records, int64_t seq, struct buf *out, struct err *e);

/* Reads the lines from `at` to `end`, in memory that the longest of them bounds. */
struct cursor {
    const struct records *records;
    off_t at, end;
    struct slice line; /* without its line feed; valid until the next step */
    bool failed;
    struct buf window;
    size_t used;
};

/* False at the end, and after a failure, which sets `failed`. */
bool cursor_next(struct cursor *c, struct err *e);
/* Makes `line` that of this seq, which must exist. One a little way ahead costs no search. */
MUST bool cursor_seek(struct cursor *c, int64_t seq, struct err *e);
void cursor_free(struct cursor *c);
