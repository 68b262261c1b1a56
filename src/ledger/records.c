#include "ledger/records.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { SHORT_READ = 2048, LONG_READ = 128 << 10, NEAR_LINES = 256 };

bool records_lock(struct records *r, const char *folder, bool to_write, struct err *e)
{
    struct stat status;
    *r = (struct records){ .path = text_format("%s/records.jsonl", folder) };
    r->fd = -1;
    TRY(!to_write || folder_make(folder, e));
    r->fd = open(r->path, O_CLOEXEC | (to_write ? O_RDWR | O_CREAT : O_RDONLY | O_NONBLOCK), 0600);
    if (r->fd < 0)
        return (!to_write && errno == ENOENT) || fail_errno(e, "cannot open %s", r->path);
    if (TEMP_FAILURE_RETRY(flock(r->fd, to_write ? LOCK_EX : LOCK_SH)) < 0 ||
        fstat(r->fd, &status) < 0)
        return fail_errno(e, "cannot lock %s", r->path);
    if (!S_ISREG(status.st_mode))
        return fail(e, "%s is not a regular file", r->path);
    r->size = status.st_size;
    return records_line_start(r, r->size, &r->end, e);
}

void records_unlock(struct records *r)
{
    if (r->fd >= 0)
        flock(r->fd, LOCK_UN);
}

bool records_open(struct records *r, const char *folder, struct err *e)
{
    TRY(records_lock(r, folder, false, e));
    records_unlock(r);
    return true;
}

void records_close(struct records *r)
{
    if (r->path)
        fd_close(&r->fd);
    free(r->path);
    *r = (struct records){ 0 };
}

static bool read_more(const struct records *r, off_t from, off_t to, struct buf *out, struct err *e)
{
    while (from < to) {
        size_t wanted = (size_t)(to - from);
        ssize_t n = TEMP_FAILURE_RETRY(pread(r->fd, buf_room(out, wanted), wanted, from));
        if (n <= 0)
            return n ? fail_errno(e, "cannot read %s", r->path)
                     : fail(e, "%s was cut short while it was being read", r->path);
        buf_grew(out, (size_t)n);
        from += n;
    }
    return true;
}

bool records_read(const struct records *r, off_t from, off_t to, struct buf *out, struct err *e)
{
    buf_truncate(out, 0);
    return read_more(r, from, to, out, e);
}

static bool too_long(const struct records *r, struct err *e)
{
    return fail(e, "a line of %s is longer than the limit of %s", r->path,
                size_text(LINE_LIMIT).text);
}

bool records_line_start(const struct records *r, off_t offset, off_t *out, struct err *e)
{
    SCOPED(buf_free) struct buf bytes = { 0 };
    for (*out = offset; *out > 0; *out -= (off_t)bytes.n) {
        if (offset - *out > LINE_LIMIT)
            return too_long(r, e);
        TRY(records_read(r, *out > SHORT_READ ? *out - SHORT_READ : 0, *out, &bytes, e));
        const uint8_t *feed = memrchr(bytes.p, '\n', bytes.n);
        if (feed) {
            *out -= bytes.p + bytes.n - (feed + 1);
            break;
        }
    }
    return true;
}

bool records_find(const struct records *r, int64_t seq, off_t *out, struct err *e)
{
    off_t low = 0;
    for (*out = r->end; low < *out;) {
        SCOPED(cursor_free) struct cursor c = { r, .end = r->end };
        off_t start;
        TRY(records_line_start(r, low + (*out - low) / 2, &start, e));
        c.at = start;
        TRY(cursor_next(&c, e));
        if (line_seq(c.line) >= seq)
            *out = start;
        else
            low = c.at;
    }
    return true;
}

bool records_fetch(const void *records, int64_t seq, struct buf *out, struct err *e)
{
    const struct records *r = records;
    SCOPED(cursor_free) struct cursor c = { r, .end = r->end };
    TRY(cursor_seek(&c, seq, e));
    buf_truncate(out, 0);
    buf_add(out, c.line);
    return true;
}

/* Reads little at first, as many cursors want a single line, and then more each time. */
static bool refill(struct cursor *c, struct err *e)
{
    size_t kept = c->window.n - c->used, step = c->window.n < SHORT_READ ? SHORT_READ : c->window.n;
    off_t from = c->at + (off_t)kept;
    step = step < LONG_READ / 2 || kept > LONG_READ / 2 ? 2 * step : LONG_READ;
    if (kept >= LINE_LIMIT)
        return too_long(c->records, e);
    if (from >= c->end)
        return fail(e, "%s changed while it was being read", c->records->path);
    if (c->window.p)
        memmove(c->window.p, c->window.p + c->used, kept);
    c->window.n = kept, c->used = 0;
    return read_more(c->records, from, c->end - from < (off_t)step ? c->end : from + (off_t)step,
                     &c->window, e);
}

bool cursor_next(struct cursor *c, struct err *e)
{
    while (c->at < c->end && !c->failed) {
        struct slice rest = slice_from(buf_slice(&c->window), c->used);
        const uint8_t *feed = memchr(rest.p, '\n', rest.n);
        if (feed) {
            c->line = (struct slice){ rest.p, (size_t)(feed - rest.p) };
            c->used += c->line.n + 1;
            c->at += (off_t)c->line.n + 1;
            return true;
        }
        c->failed = !refill(c, e);
    }
    return false;
}

bool cursor_seek(struct cursor *c, int64_t seq, struct err *e)
{
    int64_t now = line_seq(c->line);
    if (!now || seq < now || seq - now > NEAR_LINES) {
        c->window.n = c->used = 0;
        now = 0;
        TRY(records_find(c->records, seq, &c->at, e));
    }
    while (now < seq && cursor_next(c, e))
        now = line_seq(c->line);
    return !c->failed &&
           ((seq > 0 && now == seq) || fail(e, "the ledger has no record %" PRId64, seq));
}

void cursor_free(struct cursor *c)
{
    buf_free(&c->window);
}
