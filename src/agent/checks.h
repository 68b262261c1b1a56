/* Running recipes, and telling from them which generation is best. */
#pragma once

#include "agent/task.h"

/* Runs an approved recipe on the current generation. `told` gets what a model is told of it. */
MUST bool checks_run_recipe(struct task *t, const char *recipe, bool *passed, struct buf *told,
                            struct err *e);
/* The same, with all of the output, masked, in `out`. */
MUST bool checks_run_whole(struct task *t, const char *recipe, int64_t patience_ms, struct run *out,
                           struct err *e);

enum patience {
    PATIENCE_BRIEF, /* stops a recipe that prints nothing for far longer than it has ever taken */
    PATIENCE_WHOLE,
};

/* Runs the approved recipes, or asks to run the usual one, and sets `latest`. It stays unknown if
 * there is none to run. */
MUST bool checks_run(struct task *t, enum patience patience, struct err *e);
/* Negative, zero or positive, as `a` is worse, as good or better. */
int standing_compare(const struct standing *a, const struct standing *b);
void standing_copy(struct standing *to, const struct standing *from);
/* Makes `latest` the best. */
MUST bool checks_keep(struct task *t, struct err *e);
/* Makes the best generation the current one. */
void checks_go_back(struct task *t);
