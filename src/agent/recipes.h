/* Guessing how a project is tested. The project chooses among fixed commands, and runs none here.
 */
#pragma once

#include "sandbox/sandbox.h"

/* Sets `test`, as in a policy's recipes, if it can. */
void recipes_detect(const struct workspace *ws, const struct sandbox *sandbox, struct node recipes);
/* By the usual names of files and folders. */
bool path_is_test(const char *path);
/* Appends the words as a shell would take them. */
void recipe_add_command(yyjson_val *argv, struct buf *out);
