#include "engine/generate.h"

#include <sodium.h>
#include <stdlib.h>

enum { TOP_K = 40, PENALIZED_TOKENS = 4096, SHORTEST_MATCH = 3, NEARBY = 8, MOST_TRUST = 7 };
static const float min_p = 0.05F;

void generator_close(struct generator *g)
{
    llama_sampler_free(g->sampler);
    llama_sampler_free(g->grammar);
    llama_batch_free(g->batch);
    tokens_free(&g->cached);
    *g = (struct generator){ 0 };
}

void generator_set_sampler(struct generator *g, const struct settings *settings)
{
    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_free(g->sampler);
    g->sampler = chain;
    if (settings->frequency_penalty != 0 || settings->presence_penalty != 0)
        llama_sampler_chain_add(chain, llama_sampler_init_penalties(
                                           PENALIZED_TOKENS, 1, (float)settings->frequency_penalty,
                                           (float)settings->presence_penalty));
    if (settings->temperature > 0) {
        uint32_t seed = settings->seed == SETTING_AUTO
                            ? randombytes_uniform(LLAMA_DEFAULT_SEED)
                            : (uint32_t)(settings->seed % LLAMA_DEFAULT_SEED);
        llama_sampler_chain_add(chain, llama_sampler_init_top_k(TOP_K));
        llama_sampler_chain_add(chain, llama_sampler_init_top_p((float)settings->top_p, 1));
        llama_sampler_chain_add(chain, llama_sampler_init_min_p(min_p, 1));
        llama_sampler_chain_add(chain, llama_sampler_init_temp((float)settings->temperature));
        llama_sampler_chain_add(chain, llama_sampler_init_dist(seed));
    } else {
        llama_sampler_chain_add(chain, llama_sampler_init_greedy());
    }
}

bool generator_set_grammar(struct generator *g, const char *grammar)
{
    llama_sampler_free(g->grammar);
    g->grammar = grammar ? llama_sampler_init_grammar(
                               llama_model_get_vocab(llama_get_model(g->context)), grammar, "root")
                         : NULL;
    return g->grammar || !grammar;
}

void generator_open(struct generator *out, const struct loaded *loaded,
                    const struct settings *settings)
{
    generator_close(out);
    /* A recurrent model cannot take a wrong guess back. */
    bool can_rewind =
        !llama_model_is_recurrent(loaded->model) && !llama_model_is_hybrid(loaded->model);
    *out = (struct generator){ .context = loaded->context,
                               .batch = llama_batch_init(PROMPT_BATCH, 0, 1),
                               .prompt_lookup = settings->prompt_lookup && can_rewind };
    generator_set_sampler(out, settings);
}

static void keep_only(struct generator *g, size_t count)
{
    llama_memory_t memory = llama_get_memory(g->context);
    if (!llama_memory_seq_rm(memory, 0, (llama_pos)count, -1)) {
        llama_memory_clear(memory, true);
        count = 0;
    }
    tokens_truncate(&g->cached, count);
    g->guess_count = g->sampled = 0;
}

size_t generator_rewind(struct generator *g, const struct tokens *prompt)
{
    size_t same = 0; /* The last token is always evaluated, for its logits. */
    while (same < tokens_count(&g->cached) && same + 1 < tokens_count(prompt) &&
           *tokens_at(&g->cached, same) == *tokens_at(prompt, same))
        same++;
    keep_only(g, same);
    g->trust = 0;
    return tokens_count(&g->cached);
}

/* Evaluates the batch. Its first `certain` tokens are in the cache for good. */
static enum step evaluate(struct generator *g, size_t certain)
{
    int32_t status = llama_decode(g->context, g->batch);
    if (status == 0)
        tokens_add(&g->cached, g->batch.token, certain);
    g->batch.n_tokens = 0;
    g->sampled = 0;
    return status == 0 ? STEP_DONE : status == 2 ? STEP_ABORTED : STEP_FAILED;
}

enum step generator_read(struct generator *g, const struct tokens *prompt)
{
    size_t start = tokens_count(&g->cached), total = tokens_count(prompt);
    size_t count = total - start < PROMPT_BATCH ? total - start : PROMPT_BATCH;
    for (size_t i = start; i < start + count; i++)
        tokens_put_in_batch(&g->batch, *tokens_at(prompt, i), i, 0, i + 1 == total);
    return evaluate(g, count);
}

enum step generator_predict(struct generator *g, const struct tokens *text, size_t count)
{
    for (size_t start = tokens_count(&g->cached), i = start; i < start + count; i++)
        tokens_put_in_batch(&g->batch, *tokens_at(text, i), i, 0, true);
    return evaluate(g, count);
}

llama_token generator_sample(struct generator *g)
{
    int32_t index = g->guess_count ? (int32_t)g->sampled : -1;
    if (!g->grammar)
        return llama_sampler_sample(g->sampler, g->context, index);
    /* The library's own logits are masked in place, so that one sampler serves both cases. */
    float *logits = llama_get_logits_ith(g->context, index);
    size_t count = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(g->context)));
    SCOPED(free_scoped) llama_token_data *all = must_have(calloc(count, sizeof *all));
    for (size_t i = 0; i < count; i++)
        all[i] = (llama_token_data){ (llama_token)i, logits[i], 0 };
    llama_sampler_apply(g->grammar, &(llama_token_data_array){ all, count, -1, false });
    for (size_t i = 0; i < count; i++)
        logits[i] = all[i].logit;
    llama_token token = llama_sampler_sample(g->sampler, g->context, index);
    llama_sampler_accept(g->grammar, token);
    return token;
}

/* Prompt lookup: finds the longest earlier passage that ends as the text does now, with `last`, and
 * guesses that what followed it follows again. A longer match earns more guesses. A model that has
 * been copying usually goes on where it left off after a small change, so a match there counts as
 * longer. */
static size_t guess(struct generator *g, llama_token last, size_t most)
{
    const llama_token *t = tokens_at(&g->cached, 0);
    size_t n = tokens_count(&g->cached), best = 0, best_end = 0;
    for (size_t end = n; end-- > 0;) {
        size_t length = t[end] == last;
        while (length && length <= end && length <= MOST_GUESSES &&
               t[end - length] == t[n - length])
            length++;
        if (length && end >= g->copied_to && end < g->copied_to + NEARBY)
            length += g->trust;
        if (length > best || (length == best && end >= g->copied_to && end < g->copied_to + NEARBY))
            best = length, best_end = end;
    }
    most = most < MOST_GUESSES ? most : MOST_GUESSES;
    size_t count = best < SHORTEST_MATCH ? 0 : best - 1 < most ? best - 1 : most;
    for (size_t i = 0, from = best_end + 1; i < count; i++, from++)
        g->guesses[i] = from < n ? t[from] : from == n ? last : g->guesses[from - n - 1];
    g->guessed_from = best_end + 1;
    return count;
}

enum step generator_accept(struct generator *g, llama_token token, size_t room)
{
    /* Every token is sampled from the model's own logits. A right guess only means that the next
     * logits are there already. */
    if (g->sampled < g->guess_count && g->guesses[g->sampled] == token) {
        tokens_add(&g->cached, &token, 1);
        g->sampled++;
        g->guessed_right++;
        if (g->sampled >= SHORTEST_MATCH) {
            g->copied_to = g->guessed_from + g->sampled;
            g->trust += g->trust < MOST_TRUST;
        }
        return STEP_DONE;
    }
    size_t position = tokens_count(&g->cached);
    if (g->sampled < g->guess_count) {
        g->trust /= g->sampled ? 1 : 2;
        keep_only(g, position);
    }
    g->guess_count = g->prompt_lookup ? guess(g, token, room) : 0;
    g->guessed += (int64_t)g->guess_count;
    tokens_put_in_batch(&g->batch, token, position, 0, true);
    for (size_t i = 0; i < g->guess_count; i++)
        tokens_put_in_batch(&g->batch, g->guesses[i], position + 1 + i, 0, true);
    return evaluate(g, 1);
}
