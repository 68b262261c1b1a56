/* Text files: UTF-16 or UTF-32, else UTF-8, else Windows-1252. */
#include <iconv.h>
#include <string.h>

#include "extract/format.h"
#include "extract/prose.h"

enum { JUDGED_BY = 8192 };

static struct charset {
    const char *name, *mark;
    size_t unit, mark_size;
    iconv_t to_utf8;
} charsets[] = {
    { "UTF-32LE", "\xff\xfe\0\0", 4, 4, NULL }, { "UTF-32BE", "\0\0\xfe\xff", 4, 4, NULL },
    { "UTF-16LE", "\xff\xfe", 2, 2, NULL },     { "UTF-16BE", "\xfe\xff", 2, 2, NULL },
    { "WINDOWS-1252", "", 1, 0, NULL },
};

static struct slice file;

bool plain_prepare(struct err *e)
{
    for (struct charset *c = charsets; c < charsets + COUNT(charsets); c++)
        if ((c->to_utf8 = iconv_open("UTF-8", c->name)) == (iconv_t)-1)
            return fail_setup(e, "the C library cannot convert from %s", c->name);
    return true;
}

/* Without a mark, UTF-16 shows by the zero beside each ASCII character. Gives the mark, or "". */
static struct slice implied_mark(struct slice bytes)
{
    size_t units = (bytes.n < JUDGED_BY ? bytes.n : JUDGED_BY) / 2, little = 0, big = 0;
    for (size_t i = 0; i < units; i++) {
        uint8_t first = bytes.p[2 * i], second = bytes.p[2 * i + 1];
        little += !second && first >= '\t' && first <= '~';
        big += !first && second >= '\t' && second <= '~';
    }
    return slice_of(little * 2 > units ? "\xff\xfe" : big * 2 > units ? "\xfe\xff" : "");
}

static const struct charset *charset_marked_by(struct slice bytes)
{
    const struct charset *c = charsets;
    while (!slice_starts(bytes, (struct slice){ (const uint8_t *)c->mark, c->mark_size }))
        c++;
    return c;
}

static const struct charset *charset_unless_utf8(struct slice bytes)
{
    const struct charset *marked = charset_marked_by(bytes);
    return marked->mark_size ? marked : charset_marked_by(implied_mark(bytes));
}

static void convert(const struct charset *from, struct slice bytes, struct buf *out)
{
    while (bytes.n) {
        size_t size = bytes.n + 4, left = size;
        char *to = (char *)buf_room(out, size);
        bool stuck = iconv(from->to_utf8, (char **)&bytes.p, &bytes.n, &to, &left) == (size_t)-1 &&
                     errno != E2BIG;
        buf_grew(out, size - left);
        if (stuck) {
            prose_put(out, -1);
            bytes = slice_from(bytes, from->unit);
        }
    }
}

bool plain_is_text(struct slice bytes)
{
    SCOPED(buf_free) struct buf head = { 0 };
    bytes.n = bytes.n < JUDGED_BY ? bytes.n : JUDGED_BY;
    convert(charset_unless_utf8(bytes), bytes, &head);
    while (head.n && !head.p[head.n - 1]) /* padding */
        head.n--;
    size_t controls = 0;
    for (size_t i = 0; i < head.n; i++)
        controls += head.p[i] < '\a' || (head.p[i] > '\r' && head.p[i] < 0x1a);
    return (head.n || !bytes.n) && controls * 100 <= head.n;
}

static enum fault open_plain(struct slice bytes, size_t *pages)
{
    file = bytes;
    *pages = 1;
    return FAULT_NONE;
}

static enum fault read_plain(size_t index, struct reading *out)
{
    (void)index;
    const struct charset *charset = charset_unless_utf8(file);
    if (file.n / charset->unit > out->room)
        return FAULT_TEXT;
    size_t good = 0, bad = 0, high = 0, crowded = 0;
    for (struct slice rest = file; rest.n && !charset->mark_size;) {
        bool crowd = rest.n > 2 && (rest.p[0] & rest.p[1] & rest.p[2] & 0x80);
        int32_t code = prose_take(&rest);
        good += code >= 0x80;
        bad += code < 0;
        high += code < 0 || code >= 0x80;
        crowded += crowd;
    }
    if (!charset->mark_size && good >= bad) { /* A stray byte does not make it something else. */
        buf_add(&out->text, file);
        return FAULT_NONE;
    }
    /* Western text seldom has three such bytes in a row. Other scripts do all the time. */
    if (crowded > 3 && crowded * 4 > high)
        return FAULT_ENCODING;
    convert(charset, file, &out->text);
    return FAULT_NONE;
}

const struct format plain_format = { false, open_plain, read_plain, NULL };
