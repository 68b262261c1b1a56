#include "corpus/index.h"

#include <math.h>

enum { FIRST_SLOTS = 1 << 12, COUNT_BITS = 8, MOST_COUNTED = (1 << COUNT_BITS) - 1 };

static const float saturation = 1.2F, length_effect = 0.75F;
/* A chunk's score is half its own and half its group's; a word's weight is half its stem's. */
static const float group_share = 0.5F, stem_share = 0.5F, common_weight = 0.3F;

struct tally_of_term {
    uint64_t term;
    uint64_t postings : 39,
        last_chunk : 25; /* The first is a count, then a place; the second counts from 1. */
};

static struct tally_of_term *slot_of(const struct index_plan *plan, uint64_t term)
{
    size_t at = (term >> 1) & (plan->slots - 1);
    while (plan->table[at].term && plan->table[at].term != term)
        at = (at + 1) & (plan->slots - 1);
    return &plan->table[at];
}

static void grow(struct index_plan *plan)
{
    SCOPED(free_scoped) struct tally_of_term *old = plan->table;
    size_t old_slots = plan->slots;
    plan->slots = old_slots ? 2 * old_slots : FIRST_SLOTS;
    plan->table = must_have(calloc(plan->slots, sizeof *plan->table));
    for (size_t i = 0; i < old_slots; i++)
        if (old[i].term)
            *slot_of(plan, old[i].term) = old[i];
}

/* The second pass's tables. */
struct filling {
    uint32_t *postings, *chunk_words, *group_of, *group_words;
};

static void note_term(struct index_plan *plan, uint64_t term, uint32_t chunk,
                      const struct filling *to)
{
    if (!to && 4 * plan->head.terms >= 3 * plan->slots)
        grow(plan);
    struct tally_of_term *t = slot_of(plan, term);
    plan->head.terms += !t->term;
    t->term = term;
    if (t->last_chunk != chunk + 1U) {
        t->last_chunk = (chunk + 1) & (2 * MOST_CHUNKS - 1);
        t->postings++;
        plan->head.postings += !to;
        if (to)
            to->postings[t->postings - 1] = chunk << COUNT_BITS;
    }
    if (to && (to->postings[t->postings - 1] & MOST_COUNTED) < MOST_COUNTED)
        to->postings[t->postings - 1]++;
}

static void pass(struct index_plan *plan, const struct filling *to)
{
    SCOPED(analyzer_free) struct analyzer *analyzer = analyzer_new();
    SCOPED(buf_free) struct buf words = { 0 };
    uint32_t number = 0, groups = 0;
    plan->head.words = 0;
    for (const struct file *f = plan->files; f < plan->files + plan->file_count; f++) {
        for (const struct chunk *c = f->chunks; c < f->chunks + f->head.chunk_count;
             c++, number++) {
            words.n = 0;
            analyzer_read(analyzer, file_text(f, c->heading), &words);
            analyzer_read(analyzer, file_text(f, c->text), &words);
            const struct word *word = BUF_ITEMS(&words, struct word);
            uint32_t count = (uint32_t)BUF_COUNT(&words, struct word);
            for (size_t i = 0; i < count; i++)
                for (size_t t = 0; t < word[i].count; t++)
                    note_term(plan, word[i].terms[t], number, to);
            groups += c->opens_group || c == f->chunks;
            plan->head.words += count;
            if (!to)
                continue;
            to->chunk_words[number] = count;
            to->group_of[number] = groups - 1;
            to->group_words[groups - 1] += count;
        }
    }
    plan->head.chunks = number;
    plan->head.groups = groups;
}

static size_t size_of(const struct index_head *h)
{
    return sizeof *h + (2 * h->terms + 1) * sizeof(uint64_t) +
           (h->postings + 2 * h->chunks + h->groups) * sizeof(uint32_t);
}

static struct index view_of(const struct index_head *h)
{
    struct index x = { h->chunks, h->groups, h->terms, h->words,
                       .terms = (const uint64_t *)(h + 1) };
    x.starts = x.terms + h->terms;
    x.postings = (const uint32_t *)(x.starts + h->terms + 1);
    x.chunk_words = x.postings + h->postings;
    x.group_of = x.chunk_words + h->chunks;
    x.group_words = x.group_of + h->chunks;
    return x;
}

void index_measure(struct index_plan *plan)
{
    plan->head.terms_version = TERMS_VERSION;
    pass(plan, NULL);
    plan->bytes = size_of(&plan->head);
}

static int by_term(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

void index_write(struct index_plan *plan, struct buf *out)
{
    struct index_head *head = memset(buf_room(out, plan->bytes), 0, plan->bytes);
    *head = plan->head;
    struct index x = view_of(head);
    uint64_t *terms = (uint64_t *)x.terms, *starts = (uint64_t *)x.starts;
    for (size_t i = 0, n = 0; i < plan->slots; i++)
        if (plan->table[i].term)
            terms[n++] = plan->table[i].term;
    qsort(terms, x.term_count, sizeof *terms, by_term);
    for (size_t i = 0; i < x.term_count; i++) {
        struct tally_of_term *t = slot_of(plan, terms[i]);
        starts[i + 1] = starts[i] + t->postings;
        *t = (struct tally_of_term){ t->term, starts[i] & ((1ULL << 39) - 1), 0 };
    }
    pass(plan, &(struct filling){ (uint32_t *)x.postings, (uint32_t *)x.chunk_words,
                                  (uint32_t *)x.group_of, (uint32_t *)x.group_words });
    buf_grew(out, plan->bytes);
}

void index_plan_free(struct index_plan *plan)
{
    free(plan->table);
}

static bool points_inside(const struct index *x, size_t postings)
{
    uint32_t largest = 0;
    for (size_t i = 0; i < x->term_count; i++)
        TRY(x->starts[i] <= x->starts[i + 1]);
    for (size_t i = 0; i < x->chunk_count; i++)
        TRY(x->group_of[i] < x->group_count);
    for (size_t i = 0; i < postings; i++)
        largest = x->postings[i] > largest ? x->postings[i] : largest;
    return x->starts[x->term_count] == postings &&
           (!postings || largest >> COUNT_BITS < x->chunk_count);
}

bool index_open(struct slice bytes, size_t chunk_count, struct index *out)
{
    const struct index_head *head = (const struct index_head *)bytes.p;
    TRY(bytes.n >= sizeof *head && head->terms_version == TERMS_VERSION &&
        head->chunks == chunk_count && head->groups <= chunk_count && head->terms < bytes.n &&
        head->postings < bytes.n && size_of(head) == bytes.n);
    *out = view_of(head);
    return points_inside(out, head->postings);
}

static float rarity(size_t having, size_t all)
{
    return logf(1 + ((float)(all - having) + 0.5F) / ((float)having + 0.5F));
}

static float saturate(uint32_t count, uint32_t words, float mean_words)
{
    return (float)count * (saturation + 1) /
           ((float)count +
            saturation * (1 - length_effect + length_effect * (float)words / mean_words));
}

/* Adds one term's BM25 to the chunks and the groups that have it. Returns its rarity. */
static float match_term(const struct index *x, uint64_t term, float weight, bool is_common,
                        struct matches *out, float *group_score)
{
    const uint64_t *found = bsearch(&term, x->terms, x->term_count, sizeof term, by_term);
    if (!found)
        return rarity(1, x->chunk_count);
    const uint32_t *first = x->postings + x->starts[found - x->terms],
                   *end = x->postings + x->starts[found - x->terms + 1];
    float chunk_mean = (float)x->words / (float)x->chunk_count,
          group_mean = (float)x->words / (float)x->group_count;
    size_t groups = 0;
    for (const uint32_t *p = first; p < end; p++)
        groups += p == first || x->group_of[*p >> COUNT_BITS] != x->group_of[p[-1] >> COUNT_BITS];
    float worth = weight * rarity(groups, x->group_count);
    for (const uint32_t *p = first; p < end;) {
        uint32_t group = x->group_of[*p >> COUNT_BITS], in_group = 0;
        for (uint32_t chunk; p < end && x->group_of[chunk = *p >> COUNT_BITS] == group; p++) {
            out->score[chunk] +=
                worth * saturate(*p & MOST_COUNTED, x->chunk_words[chunk], chunk_mean);
            out->covered[chunk] += is_common ? 0 : worth;
            in_group += *p & MOST_COUNTED;
        }
        group_score[group] += worth * saturate(in_group, x->group_words[group], group_mean);
    }
    return worth / weight;
}

void index_match(const struct index *x, const struct word *query, size_t count, struct matches *out)
{
    SCOPED(free_scoped)
    float *group_score = must_have(calloc(x->group_count + 1, sizeof *group_score));
    float whole = 0;
    out->score = must_have(calloc(x->chunk_count + 1, sizeof *out->score));
    out->covered = must_have(calloc(x->chunk_count + 1, sizeof *out->covered));
    for (const struct word *w = query; w < query + count && x->chunk_count; w++) {
        for (size_t t = 0; t < w->count; t++) {
            float weight = (w->count == 1 ? 1
                            : t           ? (1 - stem_share) / (float)(w->count - 1)
                                          : stem_share) *
                           (w->is_common ? common_weight : 1);
            float worth =
                weight * match_term(x, w->terms[t], weight, w->is_common, out, group_score);
            whole += w->is_common ? 0 : worth;
        }
    }
    for (size_t i = 0; i < x->chunk_count; i++) {
        out->score[i] +=
            out->score[i] > 0 ? group_share * (group_score[x->group_of[i]] - out->score[i]) : 0;
        out->covered[i] = whole > 0 ? out->covered[i] / whole : 0;
    }
}

void matches_free(struct matches *matches)
{
    free(matches->score);
    free(matches->covered);
}
