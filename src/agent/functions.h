/* Finding functions in source code, by their first lines and their indentation. */
#pragma once

#include "workspace/lines.h"

/* Lines count from 0. */
struct function {
    struct slice name;
    size_t start, body, end; /* the body follows the signature, and a docstring */
    size_t indent;
    bool has_braces;
};

/* The next from line `from` on. */
bool function_next(const struct lines *source, size_t from, struct function *out);
/* How many bytes of `text`, which goes on from inside the body, are still the function's.
 * `*is_over` says whether its end is there. `text` starts a line if `at_start`. */
size_t function_extent(const struct function *f, struct slice text, bool at_start, bool *is_over);
