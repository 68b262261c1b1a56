#include "context/health.h"

#include <utf8proc.h>

#include "base/text.h"
#include "ledger/canonical.h"

enum { WHOLE = 10000, RECENT_MESSAGES = 5, SHINGLE_WORDS = 8 };

const char *const health_figures[] = { "pressure", "cache_hit", "drift", "repetition", NULL };

const char *health_band(yyjson_val *health, const char *key)
{
    static const struct {
        const char *key, *band;
        int64_t least, most;
    } bands[] = {
        { "pressure", "overflow", 9500, INT64_MAX }, { "pressure", "critical", 8000, 9499 },
        { "pressure", "warning", 6000, 7999 },       { "cache_hit", "critical", 0, 999 },
        { "cache_hit", "warning", 1000, 2999 },      { "drift", "critical", 9001, WHOLE },
        { "drift", "warning", 7001, 9000 },          { "repetition", "critical", 8001, WHOLE },
        { "repetition", "warning", 5001, 8000 },
    };
    int64_t value = json_int(health, key);
    if (!yyjson_is_int(yyjson_obj_get(health, key)) ||
        (strcmp(key, "cache_hit") == 0 && json_bool(health, "cold_start")))
        return NULL;
    for (size_t i = 0; i < COUNT(bands); i++)
        if (strcmp(bands[i].key, key) == 0 && value >= bands[i].least && value <= bands[i].most)
            return bands[i].band;
    return "healthy";
}

void health_put_bands(yyjson_val *health, struct node bands)
{
    for (const char *const *key = health_figures; *key; key++)
        put_text(bands, *key, health_band(health, *key));
}

void health_put_share(struct node health, const char *key, int64_t part, int64_t whole)
{
    if (whole > 0)
        put_int(health, key, part * WHOLE / whole);
    else
        put_null(health, key);
}

enum { SYSTEM = 1, TOOLS = 2, MESSAGES = 4 };

static int group_of(const char *role)
{
    return !strcmp(role, "system") ? SYSTEM : !strcmp(role, "tool") ? TOOLS : MESSAGES;
}

static int by_text(const void *a, const void *b)
{
    return canonical_compare(*(const struct slice *)a, *(const struct slice *)b);
}

/* The blocks of these groups, as sorted slices. */
static struct buf blocks_in(const struct skeleton *s, int groups)
{
    struct buf list = { 0 };
    buf_room(&list, 1);
    for (size_t i = 0; i < skeleton_count(s); i++) {
        struct slice block = skeleton_block(s, i);
        int group = slice_find(block, slice_of("\"role\":\"system\"")) < block.n ? SYSTEM
                    : slice_find(block, slice_of("\"role\":\"tool\"")) < block.n ? TOOLS
                                                                                 : MESSAGES;
        if (group & groups)
            BUF_PUSH(&list, block);
    }
    qsort(list.p, BUF_COUNT(&list, struct slice), sizeof(struct slice), by_text);
    return list;
}

struct overlap {
    int64_t now, earlier, shared; /* as multisets */
};

static struct overlap overlap_of(const struct skeleton *now, const struct skeleton *earlier,
                                 int groups)
{
    SCOPED(buf_free) struct buf a = blocks_in(now, groups), b = blocks_in(earlier, groups);
    const struct slice *x = (const struct slice *)a.p, *y = (const struct slice *)b.p;
    struct overlap o = { (int64_t)(a.n / sizeof *x), (int64_t)(b.n / sizeof *y), 0 };
    for (int64_t i = 0, j = 0; i < o.now && j < o.earlier;) {
        int order = by_text(&x[i], &y[j]);
        o.shared += order == 0;
        i += order <= 0;
        j += order >= 0;
    }
    return o;
}

static bool differs(struct overlap o)
{
    return o.shared != o.now || o.shared != o.earlier;
}

/* Shingles by their hashes, in a table that is never more than half full. */
struct shingles {
    uint64_t *slots;
    size_t mask;
    int64_t recent, repeated;
};

static bool seen_before(struct shingles *all, uint64_t hash)
{
    hash |= 1;
    size_t at = (size_t)(hash >> 24) & all->mask;
    while (all->slots[at] && all->slots[at] != hash)
        at = (at + 1) & all->mask;
    bool seen = all->slots[at];
    all->slots[at] = hash;
    return seen;
}

static void add_shingles(struct shingles *all, struct slice text, bool recent)
{
    const uint64_t prime = 0x9e3779b97f4a7c15;
    uint64_t words[SHINGLE_WORDS] = { 0 }, word = 0;
    for (size_t count = 0; text.n || word;) {
        int32_t code = text.n ? utf8_take(&text) : ' ';
        bool space = code <= ' ' || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
        if (!space)
            word = ((word ^ (word >> 29)) + (uint64_t)code) * prime;
        if (!word || !(space || is_written_without_spaces(code)))
            continue;
        words[count++ % SHINGLE_WORDS] = word;
        word = 0;
        if (count < SHINGLE_WORDS)
            continue;
        uint64_t shingle = 0;
        for (size_t i = 0; i < SHINGLE_WORDS; i++)
            shingle = ((shingle ^ (shingle >> 29)) + words[(count + i) % SHINGLE_WORDS]) * prime;
        bool seen = seen_before(all, shingle);
        all->recent += recent;
        all->repeated += recent && seen;
    }
}

static void put_repetition(const struct context *context, int64_t messages, struct node health)
{
    size_t bytes = 0, size = 64;
    for (size_t i = 0; i < context->count; i++)
        bytes += context->blocks[i].text.n + 1;
    while (size <= bytes) /* A word and what parts it from the next take two bytes at least. */
        size *= 2;
    SCOPED(free_scoped) uint64_t *slots = must_have(calloc(size, sizeof *slots));
    struct shingles all = { slots, .mask = size - 1 };
    for (size_t i = 0; i < context->count; i++)
        if (group_of(context->blocks[i].role) == MESSAGES)
            add_shingles(&all, context->blocks[i].text, messages-- <= RECENT_MESSAGES);
    health_put_share(health, "repetition", all.repeated, all.recent);
}

void health_measure(const struct context *context, const struct skeleton *now,
                    const struct skeleton *earlier, int64_t earlier_tokens, struct node health)
{
    int64_t tokens = context->system_tokens + context->message_tokens;
    struct overlap messages = overlap_of(now, earlier, MESSAGES);
    struct overlap both = overlap_of(now, earlier, MESSAGES | TOOLS);
    int64_t all = both.now + both.earlier - both.shared;
    health_put_share(health, "pressure", tokens, context->window);
    health_put_share(health, "drift", all - both.shared, earlier->seq ? all : 0);
    put_repetition(context, messages.now, health);
    struct node events = put_array(health, "events");
    if (!earlier->seq)
        return;
    if (differs(overlap_of(now, earlier, SYSTEM)))
        put_text(events, NULL, "SystemPromptChanged");
    if (differs(overlap_of(now, earlier, TOOLS)))
        put_text(events, NULL, "ToolSetChanged");
    if (2 * messages.now <= messages.earlier || 2 * tokens <= earlier_tokens)
        put_text(events, NULL, "ContextReset");
}
