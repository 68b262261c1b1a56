/* The tools that only look. */
#pragma once

#include "agent/task.h"

/* Appends what the action shows, within the policy's limits. `path` is its path in plain form. */
MUST bool reading_do(struct task *t, const struct action *action, const char *path, struct buf *out,
                     struct err *e);
/* Notes a file that the model is shown. */
void reading_note(struct task *t, const char *path);
