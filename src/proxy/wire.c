#include "proxy/wire.h"

#include <limits.h>
#include <string.h>

static int on_head(http_parser *parser)
{
    struct wire *w = parser->data;
    bool has_length = parser->content_length != ULLONG_MAX;
    w->has_head = true;
    w->length = has_length && !w->has_no_body ? parser->content_length : 0;
    w->ends_at_close = parser->type == HTTP_RESPONSE && !has_length && !(parser->flags & F_CHUNKED);
    return w->has_no_body ||
           (parser->type == HTTP_RESPONSE && (parser->status_code == HTTP_STATUS_NOT_MODIFIED ||
                                              parser->status_code == HTTP_STATUS_NO_CONTENT));
}

static int on_body(http_parser *parser, const char *at, size_t n)
{
    struct wire *w = parser->data;
    if (w->copy)
        copy_add(w->copy, (struct slice){ (const uint8_t *)at, n });
    return 0;
}

static int on_end(http_parser *parser)
{
    struct wire *w = parser->data;
    w->is_done = true;
    w->keeps_alive = http_should_keep_alive(parser);
    http_parser_pause(parser, 1);
    return 0;
}

void wire_begin(struct wire *w, enum http_parser_type type)
{
    buf_truncate(&w->head, 0);
    *w = (struct wire){ .head = w->head };
    http_parser_init(&w->parser, type);
    w->parser.data = w;
}

static bool execute(struct wire *w, struct slice bytes, size_t *used)
{
    static const http_parser_settings settings = { .on_headers_complete = on_head,
                                                   .on_body = on_body,
                                                   .on_message_complete = on_end };
    *used += http_parser_execute(&w->parser, &settings, (const char *)bytes.p, bytes.n);
    return w->parser.http_errno == HPE_OK || w->parser.http_errno == HPE_PAUSED;
}

/* The parser takes a CR and any byte after it for the blank line. */
static bool ends_blank(const struct buf *head)
{
    const uint8_t *end = head->p + head->n;
    return !memcmp(end - 2, "\n\n", 2) || !memcmp(end - 3, "\n\r\n", 3);
}

bool wire_feed(struct wire *w, struct slice *in, struct slice *taken)
{
    size_t used = w->is_tunnel ? in->n : 0;
    bool sound = true;
    if (w->has_head && !w->is_done && used < in->n) {
        sound = execute(w, *in, &used);
    } else if (!w->has_head) { /* a line at a time, so that the body is left */
        while (sound && !w->has_head && used < in->n) {
            const uint8_t *start = in->p + used, *feed = memchr(start, '\n', in->n - used);
            size_t n = feed ? (size_t)(feed + 1 - start) : in->n - used;
            sound = execute(w, (struct slice){ start, n }, &used) && w->head.n + used <= HEAD_LIMIT;
        }
        buf_add(&w->head, (struct slice){ in->p, used });
        sound = sound && (!w->has_head || ends_blank(&w->head));
    }
    *taken = (struct slice){ in->p, used };
    *in = slice_from(*in, used);
    return sound;
}

void wire_free(struct wire *w)
{
    buf_free(&w->head);
}

static struct slice take_whole_line(struct slice *in)
{
    const uint8_t *feed = memchr(in->p, '\n', in->n);
    struct slice line = { in->p, feed ? (size_t)(feed + 1 - in->p) : in->n };
    *in = slice_from(*in, line.n);
    return line;
}

struct slice wire_first_line(const struct wire *w, struct slice *headers)
{
    *headers = buf_slice(&w->head);
    while (headers->n && (*headers->p == '\r' || *headers->p == '\n'))
        *headers = slice_from(*headers, 1);
    return take_whole_line(headers);
}

bool wire_next_header(struct slice *headers, struct header *out)
{
    struct slice line = take_whole_line(headers);
    const uint8_t *colon = memchr(line.p, ':', line.n), *bare = memchr(line.p, '\r', line.n);
    size_t n = colon ? (size_t)(colon - line.p) : 0;
    bool is_sound = !memchr(line.p, ' ', n) && !memchr(line.p, '\t', n) &&
                    (!bare || bare + 2 == line.p + line.n);
    *out =
        (struct header){ line, { line.p, is_sound ? n : 0 }, slice_trim(slice_from(line, n + 1)) };
    return headers->n;
}

bool header_is(const struct header *header, const char *name)
{
    return header->name.n == strlen(name) &&
           !strncasecmp((const char *)header->name.p, name, header->name.n);
}

struct slice wire_header(const struct wire *w, const char *name)
{
    struct slice headers;
    wire_first_line(w, &headers);
    for (struct header h; wire_next_header(&headers, &h);)
        if (header_is(&h, name))
            return h.value;
    return slice_of("");
}
