/* Taking up a task whose process ended before it did. */
#pragma once

#include "agent/task.h"

/* Holds the task, and sets what its label says: kind, text, output and model. `*journal` is for
 * json_free(), and has the label first. Sets `outcome`, and holds nothing, if the task has ended.
 */
MUST bool resume_open(struct task *t, const char *prefix, yyjson_doc **journal, struct err *e);
/* Once the project and the model's adapter are open: builds the generations again, and checks them.
 */
MUST bool resume_replay(struct task *t, yyjson_val *journal, struct err *e);
