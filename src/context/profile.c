#include "context/profile.h"

#include "context/health.h"
#include "context/words.h"
#include "ledger/marks.h"

enum { LOOP_ROUNDS = 3, LONGEST_ROUND = 4, LEAST_LOOPING_TEXT = 32, TURNS_TO_USE_A_TOOL = 20 };

/* The context's counts may be a tokenizer's, so the blocks' estimates are scaled to them. */
static void measure_blocks(struct profile *p, const struct context *c)
{
    int64_t estimate = 0;
    p->shapes = must_have(calloc(c->count + 1, sizeof *p->shapes));
    for (size_t i = 0; i < c->count; i++)
        estimate += block_estimate(&c->blocks[i]);
    for (size_t i = 0; i < c->count; i++) {
        const struct block *b = &c->blocks[i];
        int64_t tokens = block_estimate(b);
        if (estimate && estimate != p->tokens)
            tokens = tokens * p->tokens / estimate;
        p->shapes[i] = (struct shape){ b->role, b->kind, block_group(b), tokens, b->continues };
        p->messages += p->shapes[i].group == GROUP_MESSAGES && !b->continues;
    }
}

static void put_composition(const struct profile *p, const struct context *c, struct node out)
{
    int64_t tools = 0, images = 0;
    for (size_t i = 0; i < c->count; i++) {
        tools += p->shapes[i].group == GROUP_TOOLS;
        images += block_is(&c->blocks[i], NULL, "image");
    }
    put_int(out, "system_tokens", c->system_tokens);
    put_int(out, "tool_tokens", c->tool_tokens);
    put_int(out, "message_tokens", c->message_tokens);
    put_int(out, "image_tokens", c->image_tokens);
    put_int(out, "total_tokens", p->tokens);
    put_int(out, "message_count", p->messages);
    put_int(out, "tool_count", tools);
    put_int(out, "image_count", images);
    put_text(out, "token_source", c->token_source);
}

static bool same_action(const struct block *a, const struct block *b)
{
    if (!a->name.n)
        return slice_equal(a->text, b->text) &&
               (a->text.n >= LEAST_LOOPING_TEXT || block_is(a, NULL, "tool_call"));
    return slice_equal(a->name, b->name) && slice_equal(a->arguments, b->arguments);
}

/* Whether the model's last actions of this kind are one round, over and over. */
static struct spot find_loop(const struct context *c, const char *kind)
{
    const struct block *last[LOOP_ROUNDS * LONGEST_ROUND];
    size_t n = 0;
    for (size_t i = c->count; i-- && n < COUNT(last);)
        if (block_is(&c->blocks[i], "assistant", kind))
            last[n++] = &c->blocks[i];
    for (size_t round = 1; round * LOOP_ROUNDS <= n; round++) {
        size_t i = round;
        while (i < round * LOOP_ROUNDS && same_action(last[i], last[i - round]))
            i++;
        if (i == round * LOOP_ROUNDS)
            return (struct spot){ last[i - 1] - c->blocks, (int64_t)round, 0 };
    }
    return (struct spot){ 0 };
}

static uint64_t name_mark(struct slice name)
{
    uint64_t mark = 1;
    for (size_t i = 0; i < name.n; i++)
        mark = mark * 257 + name.p[i];
    return marks_mix(mark);
}

static struct spot find_unused_tools(const struct profile *p, const struct context *c)
{
    struct spot unused = { 0 };
    size_t turns = 0, tools = 0;
    for (size_t i = 0; i < c->count; i++) {
        turns += !c->blocks[i].continues && !strcmp(c->blocks[i].role, "assistant");
        tools += p->shapes[i].group == GROUP_TOOLS;
    }
    if (turns < TURNS_TO_USE_A_TOOL || !tools || c->outside)
        return unused;
    SCOPED(marks_free) struct marks used = marks_new(tools);
    for (size_t i = 0; i < c->count; i++) {
        uint32_t *known;
        if (p->shapes[i].group == GROUP_TOOLS)
            marks_add(&used, name_mark(c->blocks[i].name));
        else if (c->blocks[i].name.n && (known = marks_find(&used, name_mark(c->blocks[i].name))))
            *known = true;
    }
    for (size_t i = c->count; i--;)
        if (p->shapes[i].group == GROUP_TOOLS && c->blocks[i].name.n &&
            !*marks_add(&used, name_mark(c->blocks[i].name)))
            unused =
                (struct spot){ (int64_t)i, unused.count + 1, unused.tokens + p->shapes[i].tokens };
    return unused;
}

static void put_hashes(struct profile *p, struct hash key, struct memo *memo,
                       const struct context *c)
{
    SCOPED(buf_free) struct buf list = { 0 };
    buf_room(&p->skeleton.text, c->count * (HASH_DIGITS + 56));
    buf_room(&p->skeleton.ends, c->count * sizeof(size_t));
    for (size_t i = 0; i < c->count; i++)
        skeleton_add(&p->skeleton, c->blocks[i].role, c->blocks[i].kind,
                     memo_hash(memo, key, c->blocks[i].text));
    buf_room(&list, p->skeleton.text.n + 2);
    skeleton_list(&p->skeleton, &list);
    put_text(p->record, "skeleton_hash", hex_of(hash_of(buf_slice(&list))).text);
    put_text(p->record, "content_hash", hex_of(hash_content(key, buf_slice(&list), NULL)).text);
}

bool profile_make(struct profile *p, struct hash key, struct memo *memo, const struct context *c,
                  struct err *e)
{
    if (c->count > MOST_BLOCKS)
        return fail_setup(e, "the conversation has more than %d messages", MOST_BLOCKS);
    *p = (struct profile){ node_new(), .window = c->window, .is_partial = c->outside,
                           .tokens = c->system_tokens + c->tool_tokens + c->message_tokens +
                                     c->image_tokens };
    measure_blocks(p, c);
    put_text(p->record, "provider", c->provider);
    put_text(p->record, "model", c->model);
    health_put_count(p->record, "context_window", c->window > 0 ? c->window : -1);
    if (c->outside)
        put_text(p->record, "outside_context", c->outside);
    put_composition(p, c, put_object(p->record, "composition"));
    put_hashes(p, key, memo, c);

    memcpy(&p->outline, hash_keyed(key, slice_of("outline")).bytes, sizeof p->outline);
    struct repetition repetition = words_repetition(c, p->outline);
    p->health = put_object(p->record, "health");
    health_put_share(p->health, "pressure", c->outside ? -1 : p->tokens, c->window);
    health_put_share(p->health, "repetition", repetition.repeated, repetition.recent);
    bool calls_tools = false;
    for (size_t i = 0; i < c->count; i++) {
        if (p->shapes[i].group == GROUP_SYSTEM)
            p->outline = words_outline(p->outline, c->blocks[i].text);
        calls_tools |= block_is(&c->blocks[i], NULL, "tool_call");
    }
    p->loop = find_loop(c, calls_tools ? "tool_call" : "text");
    p->unused_tools = find_unused_tools(p, c);
    return true;
}

void profile_free(struct profile *p)
{
    node_free(&p->record);
    skeleton_free(&p->skeleton);
    free(p->shapes);
    *p = (struct profile){ 0 };
}
