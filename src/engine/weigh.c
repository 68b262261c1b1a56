/* Reading a text as if the model had written it, to find where it would have written something
 * else. */
#include <math.h>

#include "engine/chat.h"

enum { AT_A_TIME = 64, ALTERNATIVES = 3 };
static const double least_likely = 0.01, negligible = -20;

/* Lists the likeliest tokens other than `actual`, whose text is `length` bytes long and has `after`
 * more bytes behind it. */
static void put_doubts(const struct llama_vocab *vocab, const float *logits, llama_token actual,
                       size_t length, size_t after, struct node doubts)
{
    llama_token best[ALTERNATIVES + 1] = { 0 }, count = llama_vocab_n_tokens(vocab);
    int kept = 0;
    for (llama_token token = 0; token < count; token++) {
        int at = kept;
        for (; at && logits[token] > logits[best[at - 1]]; at--)
            if (at <= ALTERNATIVES)
                best[at] = best[at - 1];
        if (at <= ALTERNATIVES)
            best[at] = token;
        kept += kept <= ALTERNATIVES;
    }
    double whole = 0, top = logits[best[0]];
    for (llama_token token = 0; token < count; token++)
        whole += logits[token] - top > negligible ? exp(logits[token] - top) : 0;
    for (int i = 0; i < kept; i++) {
        SCOPED(buf_free) struct buf text = { 0 };
        double likelihood = exp(logits[best[i]] - top) / whole;
        tokens_spell(vocab, best[i], 0, false, &text);
        if (best[i] == actual || likelihood < least_likely || !text.n)
            continue;
        struct node doubt = put_object(doubts, NULL);
        put_int(doubt, "length", (int64_t)length);
        put_int(doubt, "after", (int64_t)after);
        put_slice(doubt, "instead", buf_slice(&text));
        put_real(doubt, "likelihood", likelihood);
        put_real(doubt, "log_odds", logits[best[i]] - logits[actual]);
    }
}

static size_t length_of(const struct chat *chat, size_t index)
{
    SCOPED(buf_free) struct buf text = { 0 };
    tokens_spell(chat->loaded.vocab, *tokens_at(&chat->prompt, index), 0, false, &text);
    return text.n;
}

bool chat_weigh(struct chat *chat, size_t bytes, struct err *e)
{
    struct generator *g = &chat->generator;
    SCOPED(tokens_free) struct tokens head = { 0 };
    size_t total = tokens_count(&chat->prompt), first = total, after = 0;
    while (first > total - chat->opening_tokens && after < bytes)
        after += length_of(chat, --first);
    SCOPED(node_free) struct node message = message_new("doubts");
    struct node doubts = put_array(message, "list");
    if (first == total)
        return true;
    tokens_add(&head, tokens_at(&chat->prompt, 0), first - 1);
    generator_rewind(g, &head);
    TRY(chat_read(chat, &head, e));
    for (size_t at = first, count; at < total && !chat->cancelled; at += count) {
        count = total - at < AT_A_TIME ? total - at : AT_A_TIME;
        if (generator_predict(g, &chat->prompt, count) != STEP_DONE)
            return chat->cancelled || fail(e, "llama.cpp failed to evaluate the model");
        for (size_t i = 0; i < count; i++) {
            size_t length = length_of(chat, at + i);
            put_doubts(chat->loaded.vocab, llama_get_logits_ith(g->context, (int32_t)i),
                       *tokens_at(&chat->prompt, at + i), length, after -= length, doubts);
        }
    }
    return channel_send(chat->channel, message, e);
}
