#include "ledger/canonical.h"

#include "base/text.h"

/* Verification spends its time here, so these append without calls while there is room. */
static inline uint8_t *room(struct buf *out, size_t n)
{
    return n < out->capacity - out->n ? out->p + out->n : buf_room(out, n);
}

static inline void add(struct buf *out, const void *bytes, size_t n)
{
    memcpy(room(out, n), bytes, n);
    out->p[out->n += n] = 0;
}

int canonical_compare(struct slice a, struct slice b)
{
    for (size_t i = 0; i < a.n && i < b.n; i++)
        if (a.p[i] != b.p[i])
            return a.p[i] - b.p[i];
    return (a.n > b.n) - (a.n < b.n);
}

static struct slice text_of(void *string)
{
    return (struct slice){ (const uint8_t *)unsafe_yyjson_get_str(string),
                           unsafe_yyjson_get_len(string) };
}

struct member {
    yyjson_mut_val *key, *value;
};

static int by_key(const void *a, const void *b)
{
    return canonical_compare(text_of(((const struct member *)a)->key),
                             text_of(((const struct member *)b)->key));
}

void canonical_sort(yyjson_mut_val *value)
{
    size_t i, n;
    yyjson_mut_val *key, *child;
    yyjson_mut_arr_foreach (value, i, n, child)
        canonical_sort(child);
    if (!(n = yyjson_mut_obj_size(value)))
        return;
    struct member few[32] __attribute__((uninitialized));
    struct member *members = n <= COUNT(few) ? few : must_have(calloc(n, sizeof *members));
    yyjson_mut_obj_foreach (value, i, n, key, child) {
        canonical_sort(child);
        members[i] = (struct member){ key, child };
    }
    qsort(members, n, sizeof *members, by_key);
    yyjson_mut_obj_clear(value);
    for (i = 0; i < n; i++)
        yyjson_mut_obj_add(value, members[i].key, members[i].value);
    if (members != few)
        free(members);
}

static void add_escaped(struct buf *out, struct slice text)
{
    static const char named[] = { ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                  ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\' };
    for (size_t i = 0; i < text.n; i++) {
        uint8_t c = text.p[i];
        if (c < sizeof named && named[c])
            add(out, (char[]){ '\\', named[c] }, 2);
        else if (c < ' ')
            buf_printf(out, "\\u%04x", c);
        else
            add(out, &c, 1);
    }
}

static bool is_plain_ascii(struct slice text)
{
    unsigned special = 0;
    for (size_t i = 0; i < text.n; i++)
        special |= ((int8_t)text.p[i] < ' ') | (text.p[i] == '"') | (text.p[i] == '\\');
    return !special;
}

void canonical_write_text(struct slice text, struct buf *out)
{
    add(out, "\"", 1);
    if (text.n && is_plain_ascii(text)) {
        add(out, text.p, text.n);
    } else {
        SCOPED(buf_free) struct buf repaired = { 0 };
        utf8_add_repaired(&repaired, text);
        add_escaped(out, buf_slice(&repaired));
    }
    add(out, "\"", 1);
}

/* yyjson's reader marks the strings in which it met no escape. */
static void write_string(yyjson_val *string, struct buf *out)
{
    struct slice text = text_of(string);
    if (yyjson_get_subtype(string) != YYJSON_SUBTYPE_NOESC) {
        canonical_write_text(text, out);
        return;
    }
    uint8_t *at = room(out, text.n + 2);
    memcpy(at + 1, text.p, text.n);
    at[0] = at[text.n + 1] = '"';
    out->p[out->n += text.n + 2] = 0;
}

static void write_digits(uint64_t value, struct buf *out)
{
    char digits[20];
    size_t at = sizeof digits;
    do
        digits[--at] = (char)('0' + value % 10);
    while (value /= 10);
    add(out, digits + at, sizeof digits - at);
}

void canonical_write_int(int64_t value, struct buf *out)
{
    add(out, "-", value < 0);
    write_digits(value < 0 ? -(uint64_t)value : (uint64_t)value, out);
}

static bool write_value(yyjson_val *value, int depth, struct buf *out, struct err *e);

static bool write_member(yyjson_val *key, struct slice *previous, int depth, struct buf *out,
                         struct err *e)
{
    if (previous->p && canonical_compare(*previous, text_of(key)) >= 0)
        return fail(e, "its keys are repeated or out of order");
    *previous = text_of(key);
    write_string(key, out);
    add(out, ":", 1);
    return write_value(yyjson_obj_iter_get_val(key), depth, out, e) ||
           (depth > 1 ? false : fail_within(e, "in '%.40s'", yyjson_get_str(key)));
}

static bool write_container(yyjson_val *value, int depth, struct buf *out, struct err *e)
{
    size_t i, n;
    yyjson_val *key, *child;
    struct slice previous = { 0 };
    if (depth > CANONICAL_DEPTH)
        return fail(e, "it is nested more than %d deep", CANONICAL_DEPTH);
    add(out, yyjson_is_arr(value) ? "[" : "{", 1);
    yyjson_arr_foreach (value, i, n, child) {
        if (i)
            add(out, ",", 1);
        TRY(write_value(child, depth, out, e));
    }
    yyjson_obj_foreach (value, i, n, key, child) {
        if (i)
            add(out, ",", 1);
        TRY(write_member(key, &previous, depth, out, e));
    }
    add(out, yyjson_is_arr(value) ? "]" : "}", 1);
    return true;
}

static bool write_value(yyjson_val *value, int depth, struct buf *out, struct err *e)
{
    if (yyjson_is_str(value))
        write_string(value, out);
    else if (yyjson_is_uint(value))
        write_digits(yyjson_get_uint(value), out);
    else if (yyjson_is_sint(value))
        canonical_write_int(yyjson_get_sint(value), out);
    else if (yyjson_is_ctn(value))
        return write_container(value, depth + 1, out, e);
    else if (yyjson_is_real(value))
        return fail(e, "it holds a number that is not a 64-bit integer");
    else
        buf_add_text(out, yyjson_is_true(value)   ? "true"
                          : yyjson_is_bool(value) ? "false"
                                                  : "null");
    return true;
}

bool canonical_write(yyjson_val *value, struct buf *out, struct err *e)
{
    return write_value(value, 0, out, e);
}

bool canonical_write_member(yyjson_val *key, struct slice *previous, struct buf *out, struct err *e)
{
    add(out, ",", 1);
    return write_member(key, previous, 1, out, e);
}
