#include "context/words.h"

#include <string.h>
#include <utf8proc.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/text.h"
#include "ledger/marks.h"

enum { RECENT_MESSAGES = 5, RECENT_BYTES = 128 << 10, SHINGLE_WORDS = 8 };
enum { STRIDE = 64, SIEVE_BITS = 17, LEAST_NONCE = 5 };

/* A whole history passes through these on every call. */
#define HOT static inline __attribute__((always_inline))

/* A bit for each of the next bytes that is a space, or begins a character beyond ASCII. */
HOT uint64_t stops_in(const uint8_t *p, size_t n)
{
    uint64_t stops = 0;
    size_t i = 0;
#ifdef __SSE2__
    for (; i + 16 <= n; i += 16) { /* Adding 64 puts those bytes at 0 to 96. */
        __m128i moved = _mm_add_epi8(_mm_loadu_si128((const __m128i *)(p + i)), _mm_set1_epi8(64));
        __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(moved, _mm_set1_epi8(' ' + 64)), moved);
        stops |= (uint64_t)(unsigned)_mm_movemask_epi8(low) << i;
    }
#endif
    for (; i < n; i++)
        stops |= (uint64_t)(p[i] <= ' ' || p[i] >= 0xc0) << i;
    return stops;
}

HOT void each_word(struct slice text, void (*visit)(void *, struct slice, size_t, size_t),
                   void *context)
{
    size_t start = 0;
    for (size_t at = 0; at < text.n; at += STRIDE) {
        uint64_t stops = text.n - at < STRIDE ? stops_in(text.p + at, text.n - at)
                                              : stops_in(text.p + at, STRIDE);
        for (; stops; stops &= stops - 1) {
            size_t end = at + (size_t)__builtin_ctzll(stops), next = end + 1;
            if (__builtin_expect(text.p[end] > ' ', 0)) {
                struct slice rest = slice_from(text, end);
                int32_t code = utf8_take(&rest);
                next = text.n - rest.n;
                if (is_written_without_spaces(code))
                    end = next;
                else if (utf8proc_category(code) != UTF8PROC_CATEGORY_ZS)
                    continue;
            }
            if (end > start)
                visit(context, text, start, end - start);
            start = next;
        }
    }
    if (text.n > start)
        visit(context, text, start, text.n - start);
}

HOT uint64_t load(const uint8_t *p, size_t n)
{
    uint64_t bytes = 0;
    memcpy(&bytes, p, n);
    return bytes;
}

/* The first and the last eight bytes are all of most words, and need no branch on the length. */
HOT uint64_t hash_word(uint64_t seed, struct slice text, size_t at, size_t n)
{
    const uint8_t *p = text.p + at;
    size_t head = n < 8 ? n : 8, spare = 64 - 8 * head;
    uint64_t first, last;
    if (__builtin_expect(at + 8 <= text.n, 1))
        first = load(p, 8) << spare, last = load(p + n - head, 8) << spare;
    else
        first = last = load(p, n) << spare;
    for (size_t i = 8; __builtin_expect(i + 8 < n, 0); i += 8)
        first = marks_mix(first) + load(p + i, 8);
    return marks_mix((first ^ seed) + n + last * 0xff51afd7ed558ccc);
}

struct shingles {
    struct marks recent; /* 1 while a shingle is not known to have come before */
    uint8_t *sieve;      /* a bit for each, which spares most of the history a look at the table */
    int64_t count, fresh;
    uint64_t seed;
};

struct window {
    struct shingles *all;
    uint64_t *words, seed, shingle;
    size_t count;
};

/* A shingle is a polynomial in its words. Says whether the window is full. */
HOT bool slide(struct window *w, uint64_t word)
{
    const uint64_t base = 0xc4ceb9fe1a85ec53, fourth = base * base * base * base;
    uint64_t *oldest = &w->words[w->count++ % SHINGLE_WORDS];
    w->shingle = w->shingle * base + (word - *oldest * (fourth * fourth));
    *oldest = word;
    return w->count >= SHINGLE_WORDS;
}

HOT void add_recent(void *context, struct slice text, size_t at, size_t n)
{
    struct window *w = context;
    if (!slide(w, hash_word(w->seed, text, at, n)))
        return;
    uint32_t *fresh = marks_add(&w->all->recent, w->shingle);
    uint64_t bit = w->shingle >> (64 - SIEVE_BITS);
    w->all->sieve[bit / 8] |= (uint8_t)(1 << bit % 8);
    w->all->count++;
    w->all->fresh += !*fresh;
    *fresh = 1;
}

HOT void check_earlier(void *context, struct slice text, size_t at, size_t n)
{
    struct window *w = context;
    bool full = slide(w, hash_word(w->seed, text, at, n));
    uint64_t bit = w->shingle >> (64 - SIEVE_BITS);
    if (__builtin_expect(!(w->all->sieve[bit / 8] >> bit % 8 & 1), 1) || !full)
        return;
    uint32_t *fresh = marks_find(&w->all->recent, w->shingle);
    if (fresh)
        w->all->fresh -= *fresh, *fresh = 0;
}

static void scan(struct shingles *all, struct slice text, bool is_recent)
{
    uint64_t words[SHINGLE_WORDS] = { 0 };
    struct window w = { all, words, all->seed, 0, 0 };
    if (is_recent)
        each_word(text, add_recent, &w);
    else
        each_word(text, check_earlier, &w);
}

/* Empty for what is not a message, or is data and not words. */
static struct slice words_of(const struct block *b)
{
    bool is_data = block_is(b, NULL, "image") || block_is(b, NULL, "file");
    return block_group(b) == GROUP_MESSAGES && !is_data ? b->text : slice_of("");
}

struct repetition words_repetition(const struct context *c, uint64_t seed)
{
    size_t first = c->count, bytes = 0;
    for (int messages = 0; first && messages < RECENT_MESSAGES && bytes < RECENT_BYTES;) {
        const struct block *b = &c->blocks[--first];
        bytes += words_of(b).n;
        messages += block_group(b) == GROUP_MESSAGES && !b->continues;
    }
    size_t excess = bytes > RECENT_BYTES ? bytes - RECENT_BYTES : 0;
    uint8_t sieve[1 << (SIEVE_BITS - 3)] = { 0 };
    /* A word and what parts it from the next take two bytes at least. */
    struct shingles all = { marks_new((bytes - excess) / 2 + 1), sieve, 0, 0, seed };
    for (size_t i = first; i < c->count; i++)
        scan(&all, slice_from(words_of(&c->blocks[i]), i == first ? excess : 0), true);
    if (excess)
        scan(&all, (struct slice){ c->blocks[first].text.p, excess }, false);
    while (first-- && all.fresh)
        scan(&all, words_of(&c->blocks[first]), false);
    marks_free(&all.recent);
    explicit_bzero(sieve, sizeof sieve);
    return (struct repetition){ all.count - all.fresh, all.count };
}

HOT void add_to_outline(void *context, struct slice text, size_t at, size_t n)
{
    uint64_t *hash = context;
    for (size_t i = at; n >= LEAST_NONCE && i < at + n; i++)
        if (text.p[i] >= '0' && text.p[i] <= '9')
            return;
    *hash = marks_mix(*hash + hash_word(0, text, at, n));
}

uint64_t words_outline(uint64_t hash, struct slice text)
{
    each_word(text, add_to_outline, &hash);
    return hash;
}
