#include "engine/tokens.h"

llama_token *tokens_at(const struct tokens *tokens, size_t index)
{
    return (llama_token *)tokens->bytes.p + index;
}

size_t tokens_count(const struct tokens *tokens)
{
    return tokens->bytes.n / sizeof(llama_token);
}

void tokens_add(struct tokens *tokens, const llama_token *ids, size_t count)
{
    buf_add(&tokens->bytes, (struct slice){ (const uint8_t *)ids, count * sizeof *ids });
}

static void tokenize(struct tokens *tokens, const struct llama_vocab *vocab, struct slice text,
                     bool add_special, bool parse_special)
{
    /* With too little room, the library returns minus the room that it needs. */
    int32_t count = -(int32_t)text.n - 1;
    while (count < 0) {
        uint8_t *room = buf_room(&tokens->bytes, (size_t)-count * sizeof(llama_token));
        count = llama_tokenize(vocab, (const char *)text.p, (int32_t)text.n, (llama_token *)room,
                               -count, add_special, parse_special);
    }
    buf_grew(&tokens->bytes, (size_t)count * sizeof(llama_token));
}

void tokens_add_text(struct tokens *tokens, const struct llama_vocab *vocab, struct slice text,
                     bool parse_special)
{
    tokenize(tokens, vocab, text, false, parse_special);
}

void tokens_add_framed(struct tokens *tokens, const struct llama_vocab *vocab, struct slice text)
{
    tokenize(tokens, vocab, text, true, false);
}

void tokens_spell(const struct llama_vocab *vocab, llama_token token, int32_t strip, bool shown,
                  struct buf *out)
{
    int32_t n = -64;
    while (n < 0)
        n = llama_token_to_piece(vocab, token, (char *)buf_room(out, (size_t)-n), -n, strip, shown);
    buf_grew(out, (size_t)n);
}

void tokens_put_in_batch(struct llama_batch *batch, llama_token token, size_t position,
                         llama_seq_id sequence, bool wants_output)
{
    int32_t i = batch->n_tokens++;
    batch->token[i] = token;
    batch->pos[i] = (llama_pos)position;
    batch->n_seq_id[i] = 1;
    batch->seq_id[i][0] = sequence;
    batch->logits[i] = wants_output;
}

void tokens_truncate(struct tokens *tokens, size_t count)
{
    buf_truncate(&tokens->bytes, count * sizeof(llama_token));
}

void tokens_free(struct tokens *tokens)
{
    buf_free(&tokens->bytes);
}
