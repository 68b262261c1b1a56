#include "ledger/skeleton.h"

#include "ledger/canonical.h"
#include "ledger/marks.h"

static const char block_opening[] = "{\"hash\":\"";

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
    buf_add_text(&s->text, block_opening);
    buf_add_text(&s->text, hex_of(hash).text);
    buf_add_text(&s->text, "\",\"kind\":");
    canonical_write_text(slice_of(kind), &s->text);
    buf_add_text(&s->text, ",\"role\":");
    canonical_write_text(slice_of(role), &s->text);
    buf_add_text(&s->text, "}");
    end_block(s);
}

bool skeleton_add_stored(struct skeleton *s, yyjson_val *block, struct err *e)
{
    TRY(canonical_write(block, &s->text, e));
    end_block(s);
    return true;
}

void skeleton_add_range(struct skeleton *s, const struct skeleton *from, size_t first, size_t count)
{
    size_t start = start_of(from, first), shift = s->text.n - start;
    buf_add(&s->text,
            (struct slice){ from->text.p + start, start_of(from, first + count) - start });
    size_t *ends = (size_t *)buf_room(&s->ends, count * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[i] = start_of(from, first + i + 1) + shift;
    buf_grew(&s->ends, count * sizeof *ends);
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

uint64_t skeleton_mark(const struct skeleton *s, size_t index)
{
    struct slice digits = slice_from(skeleton_block(s, index), strlen(block_opening));
    uint64_t words[2] = { 0 };
    if (digits.n >= sizeof words)
        memcpy(words, digits.p, sizeof words);
    return marks_mix(marks_mix(words[0]) + words[1]);
}

static bool same_block(const struct skeleton *a, size_t i, const struct skeleton *b, size_t j)
{
    return slice_equal(skeleton_block(a, i), skeleton_block(b, j));
}

/* The blocks of `earlier` from `shared` on are chained by their marks, and taken as they match. */
static void match_rest(const struct skeleton *s, const struct skeleton *earlier, size_t shared,
                       uint32_t *origins)
{
    size_t count = skeleton_count(earlier);
    SCOPED(marks_free) struct marks first = marks_new(count - shared);
    SCOPED(free_scoped) uint32_t *next = must_have(calloc(count + 1, sizeof *next));
    SCOPED(free_scoped) bool *taken = must_have(calloc(count + 1, sizeof *taken));
    for (size_t j = count; j > shared; j--) {
        uint32_t *head = marks_add(&first, skeleton_mark(earlier, j - 1));
        next[j] = *head;
        *head = (uint32_t)j;
    }
    for (size_t i = shared; i < skeleton_count(s); i++) {
        size_t j = i > shared && origins[i - 1] ? origins[i - 1] + 1 : 0;
        if (!j || j > count || taken[j] || !same_block(s, i, earlier, j - 1)) {
            uint32_t *head = marks_find(&first, skeleton_mark(s, i));
            while (head && *head && taken[*head])
                *head = next[*head];
            for (j = head ? *head : 0; j && (taken[j] || !same_block(s, i, earlier, j - 1));)
                j = next[j];
        }
        origins[i] = (uint32_t)j;
        taken[j] = true;
    }
}

uint32_t *skeleton_match(const struct skeleton *s, const struct skeleton *earlier)
{
    size_t count = skeleton_count(s), before = skeleton_count(earlier), shared = 0;
    uint32_t *origins = must_have(calloc(count + 1, sizeof *origins));
    for (; shared < count && shared < before && same_block(s, shared, earlier, shared); shared++)
        origins[shared] = (uint32_t)shared + 1;
    if (shared < count && shared < before)
        match_rest(s, earlier, shared, origins);
    return origins;
}

void skeleton_write(const struct skeleton *s, int64_t base, const uint32_t *origins,
                    struct node record)
{
    struct node stored = put_object(record, "skeleton"), parts = put_array(stored, "parts");
    put_null(stored, "base");
    for (size_t i = 0, n; i < skeleton_count(s); i += n) {
        n = 1;
        if (!base || !origins[i]) {
            struct slice text = skeleton_block(s, i);
            SCOPED(json_free) yyjson_doc *block = yyjson_read((const char *)text.p, text.n, 0);
            put_copy(parts, NULL, yyjson_doc_get_root(must_have(block)));
            continue;
        }
        while (origins[i + n] == origins[i] + n)
            n++;
        struct node range = put_array(parts, NULL);
        put_int(range, NULL, origins[i] - 1);
        put_int(range, NULL, (int64_t)n);
        put_int(stored, "base", base);
    }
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
