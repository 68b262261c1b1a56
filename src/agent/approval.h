/* Asking the user, and the grants that spare them the question. A grant exists only in this
 * process. */
#pragma once

#include "agent/task.h"

/* Grants each recipe of `approved` for the whole task. Fails on one that the policy does not allow.
 */
MUST bool approval_grant_flagged(struct task *t, struct err *e);
/* Adds to `approved` a name, or several with commas between them. */
void approval_add_name(struct task *t, struct slice names);
/* Whether a stored grant was for the recipe and the policy as they are now. */
bool approval_still_binds(const struct task *t, yyjson_val *event);
/* Uses a grant up by one, or asks. The recipe must be one that the policy allows. */
MUST bool approval_for_recipe(struct task *t, const char *recipe, bool *approved, struct err *e);
/* For anything else that the policy says to ask about. */
MUST bool approval_for(struct task *t, const char *facts, bool *approved, struct err *e);
