#include "proxy/lenient.h"

#include <ctype.h>

#include "base/text.h"

enum { ESCAPE = 6 };

/* 1 for the escape of a pair's first half, 2 for its second, else 0. */
static int half_at(struct slice s)
{
    if (s.n < ESCAPE || s.p[0] != '\\' || s.p[1] != 'u' || tolower(s.p[2]) != 'd')
        return 0;
    int digit = tolower(s.p[3]);
    return !isxdigit(digit) || digit < '8' ? 0 : digit < 'c' ? 1 : 2;
}

/* A JavaScript client that shortens a string may cut a character in two. */
static void mend_halves(struct buf *text)
{
    for (size_t at = 0; at < text->n; at++) {
        if (text->p[at] != '\\')
            continue;
        int half = half_at(slice_from(buf_slice(text), at));
        if (half == 1 && half_at(slice_from(buf_slice(text), at + ESCAPE)) == 2)
            at += ESCAPE;
        else if (half)
            memset(text->p + at + 2, 'f', 3), text->p[at + ESCAPE - 1] = 'd';
        at++;
    }
}

yyjson_doc *lenient_parse(struct slice text)
{
    const yyjson_read_flag flags = YYJSON_READ_ALLOW_INF_AND_NAN;
    yyjson_read_err error;
    yyjson_doc *doc = yyjson_read_opts((char *)text.p, text.n, flags, NULL, &error);
    if (doc || error.code != YYJSON_READ_ERROR_INVALID_STRING)
        return doc;
    SCOPED(buf_free) struct buf mended = { 0 };
    utf8_add_repaired(&mended, text);
    mend_halves(&mended);
    return yyjson_read(buf_text(&mended), mended.n, flags);
}

struct visitor {
    void (*visit)(void *context, yyjson_val *value);
    void *context;
};

static bool visit_text(struct slice text, struct visitor v)
{
    SCOPED(json_free) yyjson_doc *doc = lenient_parse(text);
    if (doc)
        v.visit(v.context, yyjson_doc_get_root(doc));
    return doc;
}

/* Each object that is inside no other, whatever lies between them. */
static void each_object(struct slice body, struct visitor v)
{
    bool quoted = false;
    for (size_t at = 0, start = 0, depth = 0; at < body.n; at++) {
        uint8_t c = body.p[at];
        if (quoted)
            at += c == '\\', quoted = c != '"';
        else if (c == '"')
            quoted = depth > 0;
        else if (c == '{' && !depth++)
            start = at;
        else if (c == '}' && depth && !--depth)
            visit_text((struct slice){ body.p + start, at + 1 - start }, v);
    }
}

/* Some servers leave out the blank lines between events. */
static void end_event(struct buf *data, struct visitor v)
{
    if (data->n && !visit_text(buf_slice(data), v))
        each_object(buf_slice(data), v);
    buf_truncate(data, 0);
}

static void each_event(struct slice body, struct visitor v)
{
    const struct slice field = slice_of("data:");
    SCOPED(buf_free) struct buf data = { 0 };
    while (body.n) {
        struct slice line = { body.p, 0 };
        while (line.n < body.n && body.p[line.n] != '\n' && body.p[line.n] != '\r')
            line.n++;
        body = slice_from(body, line.n);
        body = slice_from(body, slice_starts(body, slice_of("\r\n")) ? 2 : 1);
        if (!line.n) {
            end_event(&data, v);
        } else if (slice_starts(line, field)) {
            buf_add(&data, slice_from(line, field.n));
            buf_add_text(&data, "\n");
        } else if (line.p[0] == '{') { /* Gemini ends a stream that failed with a bare object. */
            end_event(&data, v);
            buf_add(&data, line);
        } else if (data.n && (line.p[0] == ' ' || line.p[0] == '}')) {
            buf_add(&data, line);
        }
    }
    end_event(&data, v);
}

void lenient_each(struct slice body, void (*visit)(void *, yyjson_val *), void *context)
{
    const struct visitor v = { visit, context };
    body = slice_trim(text_without_bom(body));
    if (body.n && (body.p[0] == '{' || body.p[0] == '['))
        each_object(body, v);
    else
        each_event(body, v);
}
