/* Running a recipe on the current generation, in tacet-warden. Its writes are thrown away. */
#pragma once

#include "os/recipe.h"
#include "workspace/workspace.h"

/* Set all but `refusal`, which starts as { 0 }. */
struct sandbox {
    struct caps caps;      /* its tier becomes the one that works here */
    yyjson_val *read_only; /* more paths that recipes may read; may be NULL */
    const char *state;     /* tacet's own folder, which they never may */
    struct err refusal;    /* why the first tier was given up */
};

/* Starts as { 0 }. */
struct run {
    struct recipe_result result;
    struct buf output; /* both streams, with secrets */
    enum tier tier;
    bool had_cgroup;
    int64_t start_us; /* from the call of sandbox_run() until the recipe was confined */
};

/* Fails only if it cannot be confined, and then it has not run, or if `wake` interrupts it.
 * `patience_ms` is as in the plan. */
MUST bool sandbox_run(struct sandbox *sandbox, const struct workspace *ws, yyjson_val *argv,
                      int64_t patience_ms, int wake, struct run *out, struct err *e);
bool run_passed(const struct run *run);
/* Appends "passed", "failed with exit status 1", or what stopped it. */
void run_add_ending(const struct run *run, struct buf *out);
/* Sets keys that hold no content: how it ended, the tier, and each cap as `kernel` or `monitored`.
 */
void run_write(const struct run *run, struct node out);
void run_free(struct run *run);
