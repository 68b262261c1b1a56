#include "context/changes.h"

#include "context/health.h"

enum { OVERSIZED_TOKENS = 8000, MOST_OVERSIZED = 8 };

struct overlap {
    int64_t now, earlier, shared; /* as multisets */
    bool reordered;
};

struct comparison {
    const struct profile *now;
    const struct skeleton *earlier;
    const uint32_t *origins;
    size_t count;
    struct overlap of[GROUPS];
    struct node events;
};

void changes_put_finding(struct node health, const char *kind, struct spot spot)
{
    struct node list = { health.doc, yyjson_mut_obj_get(health.value, "findings") };
    struct node finding = put_object(list.value ? list : put_array(health, "findings"), NULL);
    put_text(finding, "kind", kind);
    if (spot.block >= 0)
        put_int(finding, "block_index", spot.block);
    if (spot.count >= 0)
        put_int(finding, "count", spot.count);
    if (spot.tokens >= 0)
        put_int(finding, "tokens", spot.tokens);
}

static bool ends_with(struct slice s, const char *ending)
{
    size_t n = strlen(ending);
    return s.n >= n && !memcmp(s.p + s.n - n, ending, n);
}

/* block_group(), for a block of which only the canonical JSON is left. */
static enum group stored_group(struct slice block)
{
    if (ends_with(block, "\"system\"}"))
        return ends_with(block, "\"reminder\",\"role\":\"system\"}") ? GROUP_MESSAGES
                                                                     : GROUP_SYSTEM;
    if (ends_with(block, "\"tool\"}"))
        return ends_with(block, "\"tool_result\",\"role\":\"tool\"}") ? GROUP_MESSAGES
                                                                      : GROUP_TOOLS;
    return GROUP_MESSAGES;
}

static void count_overlaps(struct comparison *c)
{
    uint32_t latest[GROUPS] = { 0 };
    for (size_t i = 0; i < skeleton_count(c->earlier); i++)
        c->of[stored_group(skeleton_block(c->earlier, i))].earlier++;
    for (size_t i = 0; i < c->count; i++) {
        enum group group = c->now->shapes[i].group;
        c->of[group].now++;
        if (!c->origins[i])
            continue;
        c->of[group].shared++;
        c->of[group].reordered |= c->origins[i] < latest[group];
        latest[group] = c->origins[i];
    }
}

static bool differs(struct overlap o)
{
    return o.shared != o.now || o.shared != o.earlier;
}

/* A prompt that changes on every call has a nonce. It is told once, and from then on only a change
 * to the words around the nonce is an event. */
static void check_system(const struct comparison *c, struct memory *m)
{
    bool held = c->now->outline == m->outline, held_before = m->outline_held;
    bool changed = differs(c->of[GROUP_SYSTEM]) || c->of[GROUP_SYSTEM].reordered;
    m->system_changes = changed ? m->system_changes + 1 : 0;
    m->outline_held = held;
    if (!changed)
        return;
    bool is_nonce = held ? m->system_changes > 1 || m->calls == 1 || m->told_of_nonce
                         : m->system_changes > 2 && !held_before;
    if (!is_nonce)
        put_text(c->events, NULL, "SystemPromptChanged");
    else if (!m->told_of_nonce)
        changes_put_finding(c->now->health, "system_nonce", (struct spot){ -1, -1, -1 });
    m->told_of_nonce |= is_nonce;
}

static void check_tools(const struct comparison *c, struct memory *m)
{
    struct overlap tools = c->of[GROUP_TOOLS];
    if (differs(tools) || tools.reordered)
        put_text(c->events, NULL, "ToolSetChanged");
    if (tools.reordered)
        changes_put_finding(c->now->health, "tools_reordered", (struct spot){ -1, -1, -1 });
    m->told_of_unused_tools &= !differs(tools);
}

/* Blocks that are gone from the end were taken back, as by an edit, and are no loss of history. */
static void check_history(const struct comparison *c, bool was_reset)
{
    struct overlap messages = c->of[GROUP_MESSAGES];
    int64_t gone = messages.earlier - messages.shared;
    size_t last_kept = 0;
    for (size_t i = 0; i < c->count; i++)
        last_kept = c->origins[i] > last_kept ? c->origins[i] : last_kept;
    int64_t taken_back = (int64_t)(skeleton_count(c->earlier) - last_kept);
    if (was_reset)
        put_text(c->events, NULL, "ContextReset");
    if (gone && (was_reset || gone > taken_back))
        changes_put_finding(c->now->health, "dropped_turns", (struct spot){ -1, gone, -1 });
}

/* A cache serves only what begins both calls alike. */
static int64_t check_prefix(const struct comparison *c, int64_t earlier_tokens, bool is_whole)
{
    const struct shape *shapes = c->now->shapes;
    int64_t shared = 0, most = c->now->tokens < earlier_tokens ? c->now->tokens : earlier_tokens;
    size_t i = 0;
    for (; c->origins[i] == i + 1; i++)
        shared += shapes[i].tokens;
    if (i == c->count || i == skeleton_count(c->earlier) ||
        (!is_whole && shapes[i].group == GROUP_MESSAGES))
        return shared;
    struct node miss = put_object(c->now->health, "first_change");
    put_int(miss, "block_index", (int64_t)i);
    put_text(miss, "role", shapes[i].role);
    put_text(miss, "kind", shapes[i].kind);
    put_int(miss, "tokens", most > shared ? most - shared : 0);
    return shared;
}

static void check_content(const struct comparison *c, struct memory *m)
{
    const struct profile *p = c->now;
    int64_t limit =
        p->window > 0 && p->window / 4 < OVERSIZED_TOKENS ? p->window / 4 : OVERSIZED_TOKENS;
    for (size_t i = 0, told = 0; i < c->count && told < MOST_OVERSIZED; i++) {
        if (c->origins[i] || p->shapes[i].tokens < limit ||
            strcmp(p->shapes[i].kind, "tool_result") != 0)
            continue;
        changes_put_finding(p->health, "oversized_tool_result",
                            (struct spot){ (int64_t)i, -1, p->shapes[i].tokens });
        told++;
    }
    if (p->unused_tools.count && !m->told_of_unused_tools)
        changes_put_finding(p->health, "unused_tools", p->unused_tools);
    m->told_of_unused_tools |= p->unused_tools.count > 0;
    if (p->loop.count && !m->is_looping)
        changes_put_finding(p->health, "loop", (struct spot){ p->loop.block, p->loop.count, -1 });
    m->is_looping = p->loop.count;
}

int64_t changes_put(const struct profile *now, const struct skeleton *earlier,
                    int64_t earlier_tokens, const uint32_t *origins, struct memory *m)
{
    struct comparison c = { now, earlier, origins, skeleton_count(&now->skeleton),
                            .events = put_array(now->health, "events") };
    bool follows = skeleton_count(earlier) && c.count,
         is_whole = !now->is_partial && !m->was_partial;
    int64_t shared_tokens = 0;
    count_overlaps(&c);
    struct overlap tools = c.of[GROUP_TOOLS], messages = c.of[GROUP_MESSAGES];
    int64_t shared = tools.shared + messages.shared;
    int64_t all = tools.now + tools.earlier + messages.now + messages.earlier - shared;
    health_put_share(now->health, "drift", all - shared, follows && is_whole ? all : 0);
    if (follows) {
        check_system(&c, m);
        check_tools(&c, m);
        if (is_whole)
            check_history(&c,
                          2 * now->messages <= m->messages || 2 * now->tokens <= earlier_tokens);
        shared_tokens = check_prefix(&c, earlier_tokens, is_whole);
    }
    check_content(&c, m);
    m->calls++;
    m->messages = now->messages;
    m->outline = now->outline;
    m->was_partial = now->is_partial;
    return shared_tokens;
}
