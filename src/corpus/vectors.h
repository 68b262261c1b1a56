/* Giving a file its chunks and their vectors. */
#pragma once

#include "corpus/embedder.h"
#include "corpus/file.h"

struct vectoring {
    struct embedder *embedder; /* NULL for chunks alone */
    int wake;
    void (*progress)(void *context, uint64_t bytes); /* of text, done so far */
    void *context;
    uint64_t bytes;
    int64_t embedded, reused, us;
};

/* Packs `file` into `out`. A chunk that `earlier`, which may be NULL, has too is not embedded
 * again. */
MUST bool vectors_add(struct vectoring *v, const struct file *file, const struct file *earlier,
                      struct buf *out, struct err *e);
/* The cosine that the model gives to texts that have nothing in common. */
MUST bool vectors_measure_unrelated(struct embedder *embedder, double *out, struct err *e);
