#include "ledger/skeleton.h"

#include <inttypes.h>

#include "base/text.h"
#include "ledger/canonical.h"

enum { SKELETON_LIMIT = 64 << 20 };

static size_t start_of(const struct skeleton *s, size_t index)
{
    return index ? ((const size_t *)s->ends.p)[index - 1] : 0;
}

static void end_block(struct skeleton *s)
{
    buf_add_text(&s->text, ",");
    BUF_PUSH(&s->ends, s->text.n);
}

void skeleton_add(struct skeleton *s, const char *role, const char *kind, struct hash hash)
{
    buf_printf(&s->text, "{\"hash\":\"%s\",\"kind\":", hex_of(hash).text);
    canonical_write_text(slice_of(kind), &s->text);
    buf_add_text(&s->text, ",\"role\":");
    canonical_write_text(slice_of(role), &s->text);
    buf_add_text(&s->text, "}");
    end_block(s);
}

size_t skeleton_count(const struct skeleton *s)
{
    return BUF_COUNT(&s->ends, size_t);
}

struct slice skeleton_block(const struct skeleton *s, size_t index)
{
    size_t start = start_of(s, index);
    return (struct slice){ s->text.p + start, start_of(s, index + 1) - start - 1 };
}

void skeleton_list(const struct skeleton *s, struct buf *out)
{
    buf_add_text(out, "[");
    buf_add(out, (struct slice){ s->text.p, s->text.n ? s->text.n - 1 : 0 });
    buf_add_text(out, "]");
}

static struct hex hash_list(const struct skeleton *s, struct buf *scratch)
{
    scratch->n = 0;
    skeleton_list(s, scratch);
    return hex_of(hash_of(buf_slice(scratch)));
}

/* How many blocks are the same from these two places on. */
static size_t run_length(const struct skeleton *a, size_t i, const struct skeleton *b, size_t j)
{
    size_t n = 0;
    while (i + n < skeleton_count(a) && j + n < skeleton_count(b) &&
           slice_equal(skeleton_block(a, i + n), skeleton_block(b, j + n)))
        n++;
    return n;
}

void skeleton_write(const struct skeleton *s, const struct skeleton *earlier, struct node record)
{
    SCOPED(buf_free) struct buf scratch = { 0 };
    struct node stored = put_object(record, "skeleton"), parts = put_array(stored, "parts");
    put_null(stored, "base");
    for (size_t i = 0, step; i < skeleton_count(s); i += step ? step : 1) {
        size_t from = 0;
        step = 0;
        for (size_t j = 0, n; j < skeleton_count(earlier); j += n ? n : 1)
            if ((n = run_length(s, i, earlier, j)) > step)
                from = j, step = n;
        if (step) {
            struct node range = put_array(parts, NULL);
            put_int(range, NULL, (int64_t)from);
            put_int(range, NULL, (int64_t)step);
            put_int(stored, "base", earlier->seq);
        } else {
            struct slice text = skeleton_block(s, i);
            SCOPED(json_free) yyjson_doc *block = yyjson_read((const char *)text.p, text.n, 0);
            put_copy(parts, NULL, yyjson_doc_get_root(must_have(block)));
        }
    }
    put_text(record, "skeleton_hash", hash_list(s, &scratch).text);
}

void skeleton_copy(struct skeleton *to, const struct skeleton *from)
{
    skeleton_free(to);
    to->seq = from->seq;
    buf_add(&to->text, buf_slice(&from->text));
    buf_add(&to->ends, buf_slice(&from->ends));
}

void skeleton_free(struct skeleton *s)
{
    buf_free(&s->text);
    buf_free(&s->ends);
    s->seq = 0;
}

int64_t skeleton_base(yyjson_val *snapshot)
{
    return json_int(yyjson_obj_get(snapshot, "skeleton"), "base");
}

static struct skeleton *find(struct skeletons *all, int64_t seq)
{
    for (size_t i = 0; seq && i < SKELETONS_KEPT; i++)
        if (all->kept[i].seq == seq)
            return &all->kept[i];
    return NULL;
}

static struct skeleton *stalest(struct skeletons *all)
{
    size_t oldest = 0;
    for (size_t i = 1; i < SKELETONS_KEPT; i++)
        if (all->kept_at[i] < all->kept_at[oldest])
            oldest = i;
    return &all->kept[oldest];
}

static bool add_part(struct skeleton *s, yyjson_val *part, const struct skeleton *base,
                     struct err *e)
{
    if (yyjson_is_obj(part)) {
        TRY(canonical_write(part, &s->text, e));
        end_block(s);
        return true;
    }
    yyjson_val *first = yyjson_arr_get(part, 0), *length = yyjson_arr_get(part, 1);
    if (yyjson_arr_size(part) != 2 || !yyjson_is_int(first) || !yyjson_is_int(length))
        return fail(e, "its skeleton has a part that is neither a block nor a range");
    size_t from = yyjson_get_uint(first), count = yyjson_get_uint(length);
    if (!base || !count || from > skeleton_count(base) || count > skeleton_count(base) - from)
        return fail(e, "its skeleton copies blocks that its base does not have");
    for (size_t i = from; i < from + count; i++) {
        buf_add(&s->text, skeleton_block(base, i));
        end_block(s);
    }
    return true;
}

/* The base must be kept. The new skeleton takes its place, as a conversation goes on from there. */
static bool expand(struct skeletons *all, yyjson_val *snapshot, const struct skeleton **out,
                   struct err *e)
{
    struct skeleton *base = find(all, skeleton_base(snapshot)), *s = &all->spare;
    size_t i, n;
    yyjson_val *part, *parts = yyjson_obj_get(yyjson_obj_get(snapshot, "skeleton"), "parts");
    if (!yyjson_is_arr(parts))
        return fail(e, "its skeleton has no parts");
    s->text.n = s->ends.n = 0;
    s->seq = json_int(snapshot, "seq");
    yyjson_arr_foreach (parts, i, n, part) {
        TRY(add_part(s, part, base, e));
        if (skeleton_count(s) > MOST_BLOCKS || s->text.n > SKELETON_LIMIT)
            return fail(e, "its skeleton is larger than the limit of %d blocks or %s", MOST_BLOCKS,
                        size_text(SKELETON_LIMIT).text);
    }
    struct skeleton *slot = base ? base : stalest(all), old = *slot;
    all->kept_at[slot - all->kept] = ++all->clock;
    *slot = *s;
    *s = old;
    *out = slot;
    return true;
}

static bool fetch(struct skeletons *all, int64_t seq, struct line *line, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(all->fetch(all->source, seq, &text, e) && line_parse(line, buf_slice(&text), e));
    return line_is(buf_slice(&text), "snapshot") ||
           fail(e, "its skeleton copies from record %" PRId64 ", which is no snapshot", seq);
}

bool skeletons_expand(struct skeletons *all, yyjson_val *snapshot, const struct skeleton **out,
                      struct err *e)
{
    SCOPED(buf_free) struct buf missing = { 0 };
    SCOPED(line_free) struct line line = { .root = snapshot };
    for (int64_t base; (base = skeleton_base(line.root));) {
        if (base < 0 || base >= json_int(line.root, "seq"))
            return fail(e, "its skeleton copies from a record that is not an earlier one");
        if (find(all, base))
            break;
        BUF_PUSH(&missing, base);
        TRY(fetch(all, base, &line, e));
    }
    for (size_t i = BUF_COUNT(&missing, int64_t); i--;)
        TRY(fetch(all, ((const int64_t *)missing.p)[i], &line, e) &&
            expand(all, line.root, out, e));
    TRY(expand(all, snapshot, out, e));
    return slice_equal(json_slice(snapshot, "skeleton_hash"),
                       slice_of(hash_list(*out, &all->list).text)) ||
           fail(e, "its skeleton does not match its skeleton_hash");
}

void skeletons_free(struct skeletons *all)
{
    for (size_t i = 0; i < SKELETONS_KEPT; i++)
        skeleton_free(&all->kept[i]);
    skeleton_free(&all->spare);
    buf_free(&all->list);
}
