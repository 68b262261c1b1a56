/* What a recipe may read besides the project, and the environment that leads it there. */
#pragma once

#include "sandbox/sandbox.h"

/* Sets `readable`, `links`, `environment` and `python_path` in a plan. `program` is the recipe's
 * first word. */
void tools_write(const struct workspace *ws, const struct sandbox *sandbox, const char *program,
                 struct node plan);
/* Whether the Python that a recipe would run has this package. */
bool tools_have_python_package(const struct workspace *ws, const struct sandbox *sandbox,
                               const char *name);
