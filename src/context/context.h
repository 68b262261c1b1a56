/* What a model is shown, in one form whoever shows it. Everything is borrowed. */
#pragma once

#include "base/bytes.h"

struct block {
    const char *role; /* "system", "tool" for a tool's definition, "user" or "assistant" */
    /* "text", "tool_call", "tool_result", "thinking", "image", "file" or "other"; "definition" for
     * a tool's; "reminder" for what the system says in the midst of the messages. */
    const char *kind;
    struct slice text;

    /* The rest may be left as { 0 }. */
    struct slice name;      /* of the tool that it defines or calls */
    struct slice arguments; /* of a call, without its id */
    int64_t tokens;         /* if its length says nothing of them */
    bool continues;         /* it is of the same message as the block before */
};

struct context {
    const char *provider, *model;
    int64_t window; /* in tokens; 0 if unknown */
    const struct block *blocks;
    size_t count;
    int64_t system_tokens, message_tokens;
    const char *token_source;

    /* The rest may be left as { 0 }. */
    int64_t tool_tokens, image_tokens;
    const char *outside; /* the request's key that brings in context which the provider holds */
};

enum group { GROUP_SYSTEM, GROUP_TOOLS, GROUP_MESSAGES, GROUPS };

enum group block_group(const struct block *block);
bool block_is(const struct block *block, const char *role_or_null, const char *kind);
/* `tokens`, else one for every four bytes. */
int64_t block_estimate(const struct block *block);
/* Sets the four counts of tokens and their source, for a model whose tokenizer is not at hand. */
void context_estimate(struct context *context);
