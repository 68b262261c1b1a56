/* Generations in the journal: storing each, and building them again. */
#pragma once

#include "agent/task.h"

/* Records the changes of a finished draft, and then commits them. */
MUST bool generations_commit(struct task *t, struct buf *changes, bool is_try, struct err *e);
/* Commits a stored one. Fails unless it matches the ledger and the project as it is now. */
MUST bool generations_restore(struct task *t, yyjson_val *event, struct err *e);
/* Appends the patch of the generation that a stored task ended on, and each path in it with a NUL.
 * It needs no project. */
MUST bool generations_add_stored_patch(yyjson_val *journal, struct buf *patch, struct buf *paths,
                                       struct err *e);
/* The number of that generation: the best, or a later edit that no check has failed. */
size_t generations_stored_current(yyjson_val *journal);
size_t generations_stored_best(yyjson_val *journal);
