#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <utf8proc.h>

enum { REPLACEMENT = 0xfffd, CONTROL_PICTURES = 0x2400 };

/* The length of the first character, or 0 if it is not valid. */
static size_t decode(struct slice s, int32_t *code)
{
    utf8proc_ssize_t n = utf8proc_iterate(s.p, (utf8proc_ssize_t)s.n, code);
    return n > 0 ? (size_t)n : 0;
}

size_t utf8_valid_prefix(struct slice s)
{
    size_t at = 0;
    int32_t code;
    for (size_t n; at < s.n && (n = decode(slice_from(s, at), &code));)
        at += n;
    return at;
}

size_t utf8_unfinished_tail(struct slice s)
{
    for (size_t n = 1; n <= 3 && n <= s.n; n++) {
        uint8_t byte = s.p[s.n - n];
        if ((byte & 0xc0) != 0x80)
            return (size_t)utf8proc_utf8class[byte] > n ? n : 0;
    }
    return 0;
}

static void add_mapped(struct buf *out, struct slice s, int32_t (*map)(int32_t))
{
    while (s.n) {
        int32_t code;
        size_t n = decode(s, &code);
        code = n ? code : REPLACEMENT;
        code = map ? map(code) : code;
        if (code >= 0)
            buf_grew(out, (size_t)utf8proc_encode_char(code, buf_room(out, 4)));
        s = slice_from(s, n ? n : 1);
    }
}

void utf8_add_repaired(struct buf *out, struct slice s)
{
    add_mapped(out, s, NULL);
}

static int32_t inert(int32_t code)
{
    bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (code == '\r')
        return -1;
    if (code < ' ' && code != '\n' && code != '\t')
        return CONTROL_PICTURES + code;
    return reorders || (code >= 0x7f && code <= 0x9f) ? REPLACEMENT : code;
}

void text_add_inert(struct buf *out, struct slice s)
{
    add_mapped(out, s, inert);
}

struct slice text_without_bom(struct slice s)
{
    return slice_starts(s, slice_of("\xef\xbb\xbf")) ? slice_from(s, 3) : s;
}

struct size_text size_text(uint64_t bytes)
{
    static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
    struct size_text out;
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT(units); unit++)
        value /= 1024;
    if (bytes < 1024)
        snprintf(out.text, sizeof out.text, "%" PRIu64 " bytes", bytes);
    else
        snprintf(out.text, sizeof out.text, "%.*f %s", value < 10, value, units[unit]);
    return out;
}

int32_t utf8_take(struct slice *s)
{
    int32_t code = s->p[0];
    utf8proc_ssize_t n = code < 0x80 ? 1 : utf8proc_iterate(s->p, (utf8proc_ssize_t)s->n, &code);
    s->p += n > 0 ? n : 1;
    s->n -= n > 0 ? (size_t)n : 1;
    return n > 0 ? code : 0xfffd;
}

bool is_written_without_spaces(int32_t code)
{
    static const int32_t ranges[][2] = { { 0xe00, 0x109f },  { 0x1780, 0x17ff },
                                         { 0x3005, 0x3007 }, { 0x3040, 0x30ff },
                                         { 0x3400, 0x9fff }, { 0xf900, 0xfaff },
                                         { 0xff66, 0xff9f }, { 0x20000, 0x323af } };
    for (size_t i = 0; i < COUNT(ranges) && code >= ranges[i][0]; i++)
        if (code <= ranges[i][1])
            return true;
    return false;
}

static struct buf folded(struct slice text)
{
    uint8_t *p = NULL;
    utf8proc_ssize_t n =
        utf8proc_map(text.p, (utf8proc_ssize_t)text.n, &p, UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
    return (struct buf){ p, n > 0 ? (size_t)n : 0, n > 0 ? (size_t)n : 0 };
}

bool text_is_like(struct slice a, struct slice b)
{
    SCOPED(buf_free) struct buf x = folded(a), y = folded(b);
    return x.p && y.p && slice_equal(buf_slice(&x), buf_slice(&y));
}
