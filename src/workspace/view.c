#include "workspace/view.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "workspace/diff.h"

bool view_is_binary(struct slice raw)
{
    return raw.n && memchr(raw.p, 0, raw.n);
}

static void add_plain_line(struct slice line, struct buf *out)
{
    while (line.n && line.p[line.n - 1] == '\r')
        line.n--;
    buf_add(out, line);
    buf_add_text(out, "\n");
}

void view_add_plain_endings(struct slice text, struct buf *out)
{
    for (struct slice line; slice_find(text, slice_of("\n")) < text.n && take_line(&text, &line);)
        add_plain_line(line, out);
    buf_add(out, text);
}

static void add_whole_lines(struct slice text, struct buf *out)
{
    text = text_without_bom(text);
    for (struct slice line; take_line(&text, &line);)
        add_plain_line(line, out);
}

/* A byte that is not UTF-8 is shown as its Latin-1 character. */
void view_add(struct secrets *secrets, struct slice raw, struct buf *out)
{
    SCOPED(buf_free) struct buf plain = { 0 }, masked = { 0 };
    add_whole_lines(raw, &plain);
    secrets_mask(secrets, buf_slice(&plain), &masked);
    for (struct slice rest = buf_slice(&masked); rest.n;) {
        size_t valid = utf8_valid_prefix(rest);
        buf_add(out, (struct slice){ rest.p, valid });
        if (valid < rest.n)
            buf_printf(out, "%c%c", 0xc0 | rest.p[valid] >> 6, 0x80 | (rest.p[valid] & 0x3f));
        rest = slice_from(rest, valid + 1);
    }
}

bool *view_secret_lines(struct secrets *secrets, struct slice raw)
{
    SCOPED(lines_free) struct lines lines = lines_of(raw);
    SCOPED(buf_free) struct buf masked = { 0 };
    bool *marks = must_have(calloc(lines.count + 1, sizeof *marks));
    for (size_t i = 0; i < lines.count; i++, masked.n = 0)
        marks[i] = secrets_mask(secrets, lines_at(&lines, i), &masked);
    return marks;
}

struct habits {
    const char *ending;
    bool stray[256]; /* the bytes that it has outside UTF-8 */
};

static struct habits habits_of(const struct lines *raw)
{
    struct habits habits = { 0 };
    size_t returns = 0, feeds = 0;
    for (size_t i = 0; i < raw->count; i++) {
        struct slice line = lines_at(raw, i);
        returns += line.n > 1 && !memcmp(line.p + line.n - 2, "\r\n", 2);
        feeds += line.p[line.n - 1] == '\n';
        for (size_t valid; (valid = utf8_valid_prefix(line)) < line.n;
             line = slice_from(line, valid + 1))
            habits.stray[line.p[valid]] = true;
    }
    habits.ending = 2 * returns > feeds ? "\r\n" : "\n";
    return habits;
}

static void add_new_line(struct slice line, const struct habits *habits, struct buf *out)
{
    for (line.n--; line.n;) {
        struct slice before = line;
        int32_t code = utf8_take(&line);
        uint8_t byte = (uint8_t)code;
        buf_add(out, code <= UINT8_MAX && habits->stray[byte]
                         ? (struct slice){ &byte, 1 }
                         : (struct slice){ before.p, before.n - line.n });
    }
    buf_add_text(out, habits->ending);
}

bool view_merge(struct secrets *secrets, struct slice raw, struct slice edited, struct buf *out,
                struct err *e)
{
    SCOPED(buf_free) struct buf view = { 0 }, seen = { 0 }, wanted = { 0 }, hunks = { 0 };
    struct slice body = text_without_bom(raw);
    view_add(secrets, raw, &view);
    add_whole_lines(buf_slice(&view), &seen); /* CR CR LF leaves a CRLF in the view. */
    add_whole_lines(edited, &wanted);
    SCOPED(lines_free)
    struct lines bytes = lines_of(body), old = lines_of(buf_slice(&seen)),
                 new = lines_of(buf_slice(&wanted));
    SCOPED(free_scoped) bool *pinned = view_secret_lines(secrets, body);
    TRY(diff_lines(&old, &new, pinned, &hunks, e));

    const struct habits habits = habits_of(&bytes);
    bool is_open = body.n && body.p[body.n - 1] != '\n';
    size_t at = 0;
    buf_add(out, (struct slice){ raw.p, raw.n - body.n });
    for (size_t i = 0; i < BUF_COUNT(&hunks, struct hunk); i++) {
        const struct hunk *h = &BUF_ITEMS(&hunks, struct hunk)[i];
        buf_add(out, lines_between(&bytes, at, h->old_at));
        buf_add_text(out, is_open && h->old_at == bytes.count ? habits.ending : "");
        for (size_t j = h->new_at; j < h->new_at + h->new_count; j++)
            add_new_line(lines_at(&new, j), &habits, out);
        at = h->old_at + h->old_count;
    }
    buf_add(out, lines_between(&bytes, at, bytes.count));
    /* A secret's line that has become the last must keep its ending. */
    bool ends_in_secret = new.count &&secrets_placeholder_is_in(lines_at(&new, new.count - 1));
    if (is_open && !ends_in_secret && out->n && out->p[out->n - 1] == '\n')
        buf_truncate(out, out->n - 1 - (out->n > 1 && out->p[out->n - 2] == '\r'));
    return true;
}
