/* Running the model: the prompt, then token after token. */
#pragma once

#include "engine/loader.h"
#include "engine/tokens.h"

enum { PROMPT_BATCH = 512, MOST_GUESSES = 15 };

struct generator {
    struct llama_context *context;
    struct llama_sampler *sampler, *grammar; /* the latter may be NULL */
    struct llama_batch batch;
    struct tokens cached; /* what the KV cache holds */
    bool prompt_lookup;
    /* The tokens of the last batch that were guesses, and how many of its logits are used up. */
    llama_token guesses[MOST_GUESSES];
    size_t guess_count, sampled;
    size_t guessed_from,
        copied_to; /* in `cached`: their source, and where the last run of right ones ended */
    size_t trust;  /* grows while it copies */
    int64_t guessed, guessed_right; /* totals */
};

enum step { STEP_DONE, STEP_ABORTED, STEP_FAILED };

/* `out` is open already, or { 0 }. */
void generator_open(struct generator *out, const struct loaded *loaded,
                    const struct settings *settings);
void generator_close(struct generator *g);
/* Neither touches the cache. `grammar` is GBNF, or NULL for none. */
void generator_set_sampler(struct generator *g, const struct settings *settings);
bool generator_set_grammar(struct generator *g, const char *grammar);
/* Drops from the cache what `prompt` does not begin with. Returns how many tokens remain. */
size_t generator_rewind(struct generator *g, const struct tokens *prompt);
/* Evaluates the next batch of `prompt` that is not cached yet. */
enum step generator_read(struct generator *g, const struct tokens *prompt);
/* The same for `count` tokens, each with the logits of what follows it. */
enum step generator_predict(struct generator *g, const struct tokens *text, size_t count);
llama_token generator_sample(struct generator *g);
/* Appends a sampled token, so that the next can be sampled. `room` tokens may follow it at most. */
enum step generator_accept(struct generator *g, llama_token token, size_t room);
