/* Going through many files, on all the cores. */
#pragma once

#include "workspace/workspace.h"

/* Calls `visit`, from several threads at once, for each text file of `paths`, as workspace_list()
 * gives them. `raw` has its secrets. A file that cannot be read is passed over. */
void sweep_files(const struct workspace *ws, const struct buf *paths,
                 void (*visit)(void *context, size_t index, const char *path, struct slice raw),
                 void *context);

/* Appends "PATH:LINE: TEXT" for each line that has `query`, up to `most`. It is the masked text
 * that must match, or a search could spell a secret out. Says whether there are more. */
bool sweep_search(struct workspace *ws, const char *folder, struct slice query, size_t most,
                  struct buf *out);
