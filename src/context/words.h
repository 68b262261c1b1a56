/* What is measured on the words of a context. Nothing of them is kept afterwards. */
#pragma once

#include "context/context.h"

struct repetition {
    int64_t repeated, recent; /* shingles of the last messages: those seen earlier, and all */
};

/* A secret `seed` keeps a text from being made to crowd the table. */
struct repetition words_repetition(const struct context *context, uint64_t seed);
/* Goes on with a hash that passes over words which look like a time, an id or a nonce. */
uint64_t words_outline(uint64_t hash, struct slice text);
