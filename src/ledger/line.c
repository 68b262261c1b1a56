#include "ledger/line.h"

#include <inttypes.h>

#include "base/stamp.h"
#include "base/text.h"
#include "ledger/canonical.h"

/* A line starts with these, in this order. The first four are not part of the record. */
enum { SEQ, PREV_HASH, RECORD_HASH, CHAIN_HASH, TYPE, LEADING };
static const char *const own_keys[] = { "seq",     "prev_hash", "record_hash", "chain_hash", "type",
                                        "time_ms", "v" };

const struct ledger_mark line_genesis = { 0, { "genesis" } };

static bool is_own_key(yyjson_val *key, size_t count)
{
    size_t n = yyjson_get_len(key);
    if (n != strlen("seq") && n != strlen("type") && n < strlen("prev_hash"))
        return false;
    for (size_t i = 0; i < count; i++)
        if (*yyjson_get_str(key) == *own_keys[i] && yyjson_equals_str(key, own_keys[i]))
            return true;
    return false;
}

/* Writes the members that `members` has left, in order, and the type at its place among them, which
 * `type_member` then covers. */
static bool write_record(yyjson_obj_iter *members, struct slice type, struct buf *out,
                         struct slice *type_member, struct err *e)
{
    const struct slice type_key = slice_of(own_keys[TYPE]);
    struct slice previous = { 0 };
    size_t type_at = 0, type_end = 0;
    out->n = 0;
    for (yyjson_val *key; (key = yyjson_obj_iter_next(members));) {
        struct slice name = { (const uint8_t *)yyjson_get_str(key), yyjson_get_len(key) };
        if (is_own_key(key, LEADING))
            return fail(e, "it has two keys named '%s'", name.p);
        if (!type_end && canonical_compare(name, type_key) > 0) {
            type_at = out->n;
            buf_add_text(out, ",\"type\":");
            canonical_write_text(type, out);
            type_end = out->n;
        }
        TRY(canonical_write_member(key, &previous, out, e));
    }
    if (!type_at)
        return fail(e, "it lacks time_ms or v");
    out->p[0] = '{';
    buf_add_text(out, "}");
    *type_member = (struct slice){ out->p + type_at, type_end - type_at };
    return true;
}

/* Makes line->rebuilt, line->mark and `record_hash` from the parts of a line. */
static bool build(struct line *line, int64_t seq, struct slice prev_hash, struct slice type,
                  yyjson_obj_iter *members, struct hex *record_hash, struct err *e)
{
    struct buf *out = &line->rebuilt;
    struct slice type_member;
    TRY(write_record(members, type, &line->record, &type_member, e));
    *record_hash = hex_of(hash_of(buf_slice(&line->record)));
    out->n = 0;
    buf_add(out, prev_hash);
    buf_add_text(out, record_hash->text);
    line->mark = (struct ledger_mark){ seq, hex_of(hash_of(buf_slice(out))) };

    size_t type_at = (size_t)(type_member.p - line->record.p);
    out->n = 0;
    buf_add_text(out, "{\"seq\":");
    canonical_write_int(seq, out);
    buf_add_text(out, ",\"prev_hash\":\"");
    buf_add(out, prev_hash);
    buf_add_text(out, "\",\"record_hash\":\"");
    buf_add_text(out, record_hash->text);
    buf_add_text(out, "\",\"chain_hash\":\"");
    buf_add_text(out, line->mark.hash.text);
    buf_add_text(out, "\"");
    buf_add(out, type_member);
    buf_add_text(out, ",");
    buf_add(out, (struct slice){ line->record.p + 1, type_at - 1 });
    buf_add(out, slice_from(buf_slice(&line->record), type_at + type_member.n));
    return true;
}

bool line_write(struct line *scratch, const char *type, struct node record,
                struct ledger_mark *last, struct buf *out, struct err *e)
{
    SCOPED(node_free) struct node holder = node_new();
    struct node copy = { holder.doc, must_have(yyjson_mut_val_mut_copy(holder.doc, record.value)) };
    for (size_t i = 0; i < COUNT(own_keys); i++)
        if (yyjson_mut_obj_get(copy.value, own_keys[i]))
            return fail(e, "the key '%s' is the ledger's own", own_keys[i]);
    put_int(copy, "time_ms", wall_ms());
    put_int(copy, "v", LEDGER_VERSION);
    canonical_sort(copy.value);
    SCOPED(json_free) yyjson_doc *sorted = node_freeze(copy);
    yyjson_obj_iter members = yyjson_obj_iter_with(yyjson_doc_get_root(sorted));
    TRY(build(scratch, last->seq + 1, slice_of(last->hash.text), slice_of(type), &members,
              &(struct hex){ 0 }, e));
    if (scratch->rebuilt.n >= LINE_LIMIT)
        return fail(e, "it is larger than the limit of %s", size_text(LINE_LIMIT).text);
    buf_add(out, buf_slice(&scratch->rebuilt));
    buf_add_text(out, "\n");
    *last = scratch->mark;
    return true;
}

int64_t line_seq(struct slice text)
{
    const struct slice opening = slice_of("{\"seq\":");
    int64_t seq = 0;
    if (!slice_starts(text, opening))
        return 0;
    for (size_t i = opening.n; i < text.n && text.p[i] >= '0' && text.p[i] <= '9'; i++) {
        if (seq >= INT64_MAX / 100)
            return 0;
        seq = seq * 10 + (text.p[i] - '0');
    }
    return seq;
}

bool line_is(struct slice text, const char *type)
{
    const struct slice label = slice_of("\"type\":\""), name = slice_of(type);
    text = slice_from(text, slice_find(text, label) + label.n);
    return slice_starts(text, name) && slice_starts(slice_from(text, name.n), slice_of("\""));
}

bool line_parse(struct line *line, struct slice text, struct err *e)
{
    yyjson_alc pool;
    yyjson_read_err error;
    size_t needed = yyjson_read_max_memory_usage(text.n, 0);
    yyjson_alc_pool_init(&pool, buf_room(&line->pool, needed), needed);
    line->root = yyjson_doc_get_root(yyjson_read_opts((char *)text.p, text.n, 0, &pool, &error));
    if (!line->root)
        return fail(e, "it is not JSON: %s at byte %zu", error.msg, error.pos);
    return yyjson_is_obj(line->root) || fail(e, "it is not a JSON object");
}

bool line_check(struct line *line, struct slice text, struct err *e)
{
    TRY(line_parse(line, text, e));
    yyjson_obj_iter members = yyjson_obj_iter_with(line->root);
    struct slice leading[LEADING];
    for (int i = 0; i < LEADING; i++) {
        yyjson_val *key = yyjson_obj_iter_next(&members), *value = yyjson_obj_iter_get_val(key);
        if (!yyjson_equals_str(key, own_keys[i]) ||
            !(i == SEQ ? line_seq(text) > 0 : yyjson_is_str(value)))
            return fail(e, "it lacks a valid %s, or is not in canonical form", own_keys[i]);
        leading[i] =
            (struct slice){ (const uint8_t *)yyjson_get_str(value), yyjson_get_len(value) };
    }
    struct hex record_hash;
    TRY(build(line, line_seq(text), leading[PREV_HASH], leading[TYPE], &members, &record_hash, e));
    if (!slice_equal(leading[RECORD_HASH], slice_of(record_hash.text)))
        return fail(e, "it does not match its record_hash");
    if (!slice_equal(leading[CHAIN_HASH], slice_of(line->mark.hash.text)))
        return fail(e, "its chain_hash does not follow from its other two hashes");
    if (!slice_equal(text, buf_slice(&line->rebuilt)))
        return fail(e, "it is not in canonical form%s",
                    text.p[text.n - 1] == '\r' ? ": its line ending was changed to CRLF" : "");
    return json_int(line->root, "v") == LEDGER_VERSION ||
           fail(e, "it has format version %" PRId64 ", and this tacet knows only %d",
                json_int(line->root, "v"), LEDGER_VERSION);
}

bool line_check_found(struct line *line, struct slice text, struct err *e)
{
    return line_check(line, text, e) || fail_within(e, "record %" PRId64 " is bad", line_seq(text));
}

bool line_follows(const struct line *line, const struct ledger_mark *last, struct err *e)
{
    if (line->mark.seq != last->seq + 1)
        return fail(e,
                    "its place is taken by a line with seq %" PRId64
                    ", so records were removed, added or moved",
                    line->mark.seq);
    return slice_equal(json_slice(line->root, own_keys[PREV_HASH]), slice_of(last->hash.text)) ||
           fail(e, "its prev_hash is not the chain_hash of the record before it");
}

void line_free(struct line *line)
{
    buf_free(&line->pool);
    buf_free(&line->record);
    buf_free(&line->rebuilt);
}
