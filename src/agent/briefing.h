/* What a model is told at the start: its rules, a map of the project, the likely files and the
 * task. */
#pragma once

#include "agent/clues.h"

void briefing_add_rules(const struct task *t, struct buf *out);
/* Appends the map, and then as many of the likely files as fit in `most_bytes`. */
MUST bool briefing_add_project(struct task *t, const struct clues *clues, size_t most_bytes,
                               struct buf *out, struct err *e);
/* Appends one file, unless it is larger than `most_bytes`. */
MUST bool briefing_add_file(struct task *t, const char *path, size_t most_bytes, struct buf *out,
                            struct err *e);
/* Appends how the checks stand, and the task. */
void briefing_add_task(const struct task *t, size_t most_bytes, struct buf *out);
