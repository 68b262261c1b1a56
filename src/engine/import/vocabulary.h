/* tokenizer.json, as the vocabulary that libllama's tokenizers take. */
#pragma once

#include <search.h>

#include "engine/import/import.h"

enum family { FAMILY_BYTES, FAMILY_PIECES, FAMILY_WORDPIECE, FAMILY_UNIGRAM };

/* A way of cutting up text that libllama has too. */
struct scheme {
    const char *steps;
    enum family family;
    const char *pre; /* libllama's name for the first cut, if it has several */
    bool space_prefix;
};

/* scheme.c: refuses, and spells out, any other. */
MUST bool scheme_find(yyjson_val *tokenizer, bool embedder, const struct scheme **out,
                      struct err *e);

struct vocabulary {
    size_t size;
    const char **texts;
    int32_t *types;
    float *scores;
    struct hsearch_data index;
    bool adds_first; /* a token goes before every text */
};

/* vocabulary.c: `size` is the number of rows in the model's table. */
MUST bool vocabulary_write(const struct import *import, size_t size, bool embedder,
                           struct vocabulary *out, struct err *e);
/* The id of a token, or -1. */
int64_t vocabulary_find(struct vocabulary *vocabulary, const char *text_or_null);

/* conversation.c: the chat template and the tokens that end an answer. */
MUST bool conversation_write(const struct import *import, struct vocabulary *vocabulary,
                             struct err *e);
