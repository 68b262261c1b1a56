/* The functions that a failure is most likely in. */
#pragma once

#include "agent/clues.h"
#include "agent/functions.h"

struct suspect {
    char *path, *name;
    struct buf view; /* of its file */
    struct lines lines;
    struct function function;
    double score;
    bool is_named; /* by the failure itself */
};

/* A struct suspect for each, the likeliest first. Tests are never among them. */
struct buf suspects_find(struct task *t, const struct clues *clues);
void suspects_free(struct buf *suspects);
/* The function from its line `from` on. */
struct slice suspect_text(const struct suspect *s, size_t from);
/* Appends some lines of the tests that use it. */
void suspect_add_examples(struct task *t, const struct clues *clues, const struct suspect *s,
                          struct buf *out, struct buf *paths);
