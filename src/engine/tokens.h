/* A list of token ids. */
#pragma once

#include <llama.h>

#include "base/bytes.h"

/* Starts as { 0 }. */
struct tokens {
    struct buf bytes;
};

llama_token *tokens_at(const struct tokens *tokens, size_t index);
size_t tokens_count(const struct tokens *tokens);
void tokens_add(struct tokens *tokens, const llama_token *ids, size_t count);
/* Control tokens in `text` are plain text unless `parse_special`. */
void tokens_add_text(struct tokens *tokens, const struct llama_vocab *vocab, struct slice text,
                     bool parse_special);
/* Plain text, between the tokens that the model expects around it. */
void tokens_add_framed(struct tokens *tokens, const struct llama_vocab *vocab, struct slice text);
/* Appends a token's text. `strip` leading spaces are left out, and a control token's unless
 * `shown`. */
void tokens_spell(const struct llama_vocab *vocab, llama_token token, int32_t strip, bool shown,
                  struct buf *out);
void tokens_put_in_batch(struct llama_batch *batch, llama_token token, size_t position,
                         llama_seq_id sequence, bool wants_output);
void tokens_truncate(struct tokens *tokens, size_t count);
void tokens_free(struct tokens *tokens);
