/* What both tiers do to make the tree that a recipe runs in. All that is made is the recipe's
 * user's. */
#pragma once

#include "warden/warden.h"

/* In the stage. */
MUST bool stage_make_folder(const struct job *job, const char *name, struct err *e);
/* Copies the project to tree/, but for what is listed, and then writes the changed files. */
MUST bool stage_copy(struct job *job, struct err *e);
/* Fills upper/ with the changed files, and with overlayfs's marks for the hidden ones. */
MUST bool stage_fill_upper(struct job *job, struct err *e);
/* Sets the variables that name places, as the recipe will see them. */
void stage_add_environment(struct job *job, const char *tree, const char *stage);
/* Becomes the recipe's user, if this is root. */
MUST bool stage_drop_root(const struct job *job, struct err *e);
