/* What leaves a task: the patch, and what its reader should know. */
#pragma once

#include "agent/task.h"

/* Sets `out` to the absolute form of `path`. Fails unless that is new, and outside the project. */
MUST bool export_check_path(const struct workspace *ws, const char *path, bool may_exist,
                            struct buf *out, struct err *e);
/* Sets `files`, and `warnings` about those that the host later runs, which it returns. `paths` is a
 * list of texts. */
struct node export_describe(const struct buf *paths, struct node out);
/* Fills `out` with the reply to GET /api/agent/tasks/ID/diff. `patch` gets the exact bytes. */
MUST bool export_stored(yyjson_val *journal, struct buf *patch, struct node out, struct err *e);
