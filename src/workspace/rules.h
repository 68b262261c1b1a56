/* Which paths are left out, in the language of .gitignore. */
#pragma once

#include "base/bytes.h"

/* Starts as { 0 }. */
struct rules {
    const struct rules *outer; /* decides what these do not; may be NULL */
    size_t base;               /* the length of the part of a path that leads to their folder */
    bool ignores_case;
    struct buf list;
};

/* Takes the lines of a .gitignore file. */
void rules_add(struct rules *rules, struct slice lines);
/* Adds the names that usually hold credentials, and git's own folder. */
void rules_add_private(struct rules *rules);
/* Says nothing of the folders above `path`. */
bool rules_exclude(const struct rules *rules, const char *path, bool is_folder);
void rules_free(struct rules *rules);
