/* What both tiers do to make the tree that a recipe runs in. All that is made is the recipe's
 * user's. */
#pragma once

#include "warden/warden.h"

/* In the stage. */
MUST bool stage_make_folder(const struct job *job, const char *name, struct err *e);
/* Makes the folders below `top` that lead to `path`, and opens the last. Follows no link. */
int stage_open_parent(const struct job *job, const char *top, const char *path);
/* Moves `*listed`, at first NULL, to the next dependency and returns its path, or NULL. */
const char *stage_next_dependency(const struct job *job, const char **listed);
/* Copies the project to tree/, but for what is listed, and then writes the changed files. */
MUST bool stage_copy(struct job *job, struct err *e);
/* Makes a dependency's place in tree/ lead to the original, which `folder` has open. */
MUST bool stage_link_dependency(const struct job *job, const char *path, int folder, struct err *e);
/* Where test runners keep caches in node_modules. They stop if they cannot. Ends with NULL. */
extern const char *const node_caches[];
/* Fills upper/ with the changed files, and with overlayfs's marks for the hidden ones. */
MUST bool stage_fill_upper(struct job *job, struct err *e);
/* Sets the variables that name places, as the recipe will see them. */
void stage_add_environment(struct job *job, const char *tree, const char *stage);
/* Becomes the recipe's user, if this is root. */
MUST bool stage_drop_root(const struct job *job, struct err *e);
