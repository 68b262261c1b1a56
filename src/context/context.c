#include "context/context.h"

#include <string.h>

enum { BYTES_IN_TOKEN = 4 };

bool block_is(const struct block *block, const char *role_or_null, const char *kind)
{
    return *block->kind == *kind && !strcmp(block->kind, kind) &&
           (!role_or_null || !strcmp(block->role, role_or_null));
}

enum group block_group(const struct block *block)
{
    if (*block->role == 's' && !strcmp(block->role, "system"))
        return block_is(block, NULL, "reminder") ? GROUP_MESSAGES : GROUP_SYSTEM;
    if (*block->role == 't' && !strcmp(block->role, "tool"))
        return block_is(block, NULL, "tool_result") ? GROUP_MESSAGES : GROUP_TOOLS;
    return GROUP_MESSAGES;
}

int64_t block_estimate(const struct block *block)
{
    return block->tokens ? block->tokens
                         : (int64_t)(block->text.n + BYTES_IN_TOKEN - 1) / BYTES_IN_TOKEN;
}

void context_estimate(struct context *c)
{
    int64_t *const sums[GROUPS] = { &c->system_tokens, &c->tool_tokens, &c->message_tokens };
    c->system_tokens = c->tool_tokens = c->message_tokens = c->image_tokens = 0;
    for (size_t i = 0; i < c->count; i++) {
        const struct block *b = &c->blocks[i];
        *(block_is(b, NULL, "image") ? &c->image_tokens : sums[block_group(b)]) +=
            block_estimate(b);
    }
    c->token_source = "estimate";
}
