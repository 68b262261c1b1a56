/* The controller's side of tacet-engine's embed role. */
#pragma once

#include "model/registry.h"
#include "model/running.h"
#include "os/evidence.h"

/* Starts as { 0 }. */
struct embedder {
    struct engine engine;
    struct markers markers; /* of the latest request */
    /* Set by embedder_await(). */
    size_t dimensions, passage_tokens;
    bool multilingual;
};

struct embedding {
    struct buf vectors; /* floats: a unit vector for each text */
    int64_t tokens, longest;
    /* For a query: from 0, for a language that the model does not know, to 1. */
    float familiarity;
};

/* Starts loading, without waiting. Call embedder_end() after a failure too. */
MUST bool embedder_start(struct embedder *embedder, const struct model *model, struct err *e);
MUST bool embedder_await(struct embedder *embedder, int wake, struct err *e);
MUST bool embedder_count(struct embedder *embedder, const struct slice *texts, size_t count,
                         uint32_t *tokens, struct err *e);
/* `kind` is "query", "passage", or NULL for no prefix. Adds to `out`, which starts as { 0 }. Keep a
 * call to a few dozen passages: it cannot be interrupted. */
MUST bool embedder_embed(struct embedder *embedder, const char *kind, const struct slice *texts,
                         size_t count, struct embedding *out, struct err *e);
void embedding_free(struct embedding *embedding);
/* Has it wiped and reads it back. */
void embedder_end(struct embedder *embedder, struct wipes *wipes);
