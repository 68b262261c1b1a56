/* Expanding stored skeletons. */
#include <inttypes.h>
#include <search.h>

#include "base/text.h"
#include "ledger/skeleton.h"

/* A skeleton that has been copied from is seldom wanted again: only when a conversation forks. */
enum { LATEST, COPIED };
static const struct {
    size_t count, bytes;
} limits[] = { [LATEST] = { 4096, 128 << 20 }, [COPIED] = { 64, 8 << 20 } };

struct kept_skeleton {
    struct skeleton skeleton; /* first, so that one is the other */
    int shelf;
    TAILQ_ENTRY(kept_skeleton) link;
};

int64_t skeleton_base(yyjson_val *snapshot)
{
    return json_int(yyjson_obj_get(snapshot, "skeleton"), "base");
}

static int by_seq(const void *a, const void *b)
{
    int64_t x = ((const struct skeleton *)a)->seq, y = ((const struct skeleton *)b)->seq;
    return (x > y) - (x < y);
}

static struct kept_skeleton *find(struct skeletons *all, int64_t seq)
{
    struct kept_skeleton **found = tfind(&(struct skeleton){ .seq = seq }, &all->by_seq, by_seq);
    return found ? *found : NULL;
}

static void take_off(struct skeletons *all, struct kept_skeleton *k)
{
    struct skeleton_shelf *shelf = &all->shelves[k->shelf];
    TAILQ_REMOVE(&shelf->list, k, link);
    shelf->count--, shelf->bytes -= k->skeleton.text.n;
}

static void release(void *kept)
{
    if (kept)
        skeleton_free(kept);
    free(kept);
}

static void forget(struct skeletons *all, struct kept_skeleton *k)
{
    take_off(all, k);
    tdelete(k, &all->by_seq, by_seq);
    release(all->spare);
    all->spare = k;
}

static void put_on(struct skeletons *all, int which, struct kept_skeleton *k)
{
    struct skeleton_shelf *shelf = &all->shelves[k->shelf = which];
    while (shelf->count && (shelf->count >= limits[which].count ||
                            shelf->bytes + k->skeleton.text.n > limits[which].bytes))
        forget(all, TAILQ_FIRST(&shelf->list));
    if (!shelf->count)
        TAILQ_INIT(&shelf->list);
    TAILQ_INSERT_TAIL(&shelf->list, k, link);
    shelf->count++, shelf->bytes += k->skeleton.text.n;
}

static bool add_part(struct skeleton *s, yyjson_val *part, const struct skeleton *base,
                     struct err *e)
{
    if (yyjson_is_obj(part))
        return skeleton_add_stored(s, part, e);
    yyjson_val *first = yyjson_arr_get(part, 0), *length = yyjson_arr_get(part, 1);
    if (yyjson_arr_size(part) != 2 || !yyjson_is_int(first) || !yyjson_is_int(length))
        return fail(e, "its skeleton has a part that is neither a block nor a range");
    size_t from = yyjson_get_uint(first), count = yyjson_get_uint(length);
    if (!base || !count || from > skeleton_count(base) || count > skeleton_count(base) - from)
        return fail(e, "its skeleton copies blocks that its base does not have");
    skeleton_add_range(s, base, from, count);
    return true;
}

/* The base must be kept. */
static bool expand(struct skeletons *all, yyjson_val *snapshot, const struct skeleton **out,
                   struct err *e)
{
    all->spare = all->spare ? all->spare : must_have(calloc(1, sizeof *all->spare));
    struct kept_skeleton *base = find(all, skeleton_base(snapshot)), *made = all->spare, *twin;
    struct skeleton *s = &made->skeleton;
    size_t i, n;
    yyjson_val *part, *parts = yyjson_obj_get(yyjson_obj_get(snapshot, "skeleton"), "parts");
    if (!yyjson_is_arr(parts))
        return fail(e, "its skeleton has no parts");
    s->text.n = s->ends.n = 0;
    s->seq = json_int(snapshot, "seq");
    yyjson_arr_foreach (parts, i, n, part) {
        TRY(add_part(s, part, base ? &base->skeleton : NULL, e));
        if (skeleton_count(s) > MOST_BLOCKS || s->text.n > SKELETON_LIMIT)
            return fail(e, "its skeleton is larger than the limit of %d blocks or %s", MOST_BLOCKS,
                        size_text(SKELETON_LIMIT).text);
    }
    all->spare = NULL;
    if (base) {
        take_off(all, base);
        put_on(all, COPIED, base);
    }
    if ((twin = find(all, s->seq)))
        forget(all, twin);
    put_on(all, LATEST, made);
    must_have(tsearch(made, &all->by_seq, by_seq));
    *out = s;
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
    all->list.n = 0;
    skeleton_list(*out, &all->list);
    return slice_equal(json_slice(snapshot, "skeleton_hash"),
                       slice_of(hex_of(hash_of(buf_slice(&all->list))).text)) ||
           fail(e, "its skeleton does not match its skeleton_hash");
}

void skeletons_free(struct skeletons *all)
{
    tdestroy(all->by_seq, release);
    release(all->spare);
    buf_free(&all->list);
}
