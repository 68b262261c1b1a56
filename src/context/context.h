/* What a model is shown, in one form whoever shows it. Everything is borrowed. */
#pragma once

#include "base/bytes.h"

struct block {
    const char *role; /* "system", "tool" for a tool's definition, "user" or "assistant" */
    const char *kind; /* "text" */
    struct slice text;
};

struct context {
    const char *provider, *model;
    int64_t window; /* in tokens */
    const struct block *blocks;
    size_t count;
    int64_t system_tokens, message_tokens;
    const char *token_source;
};
