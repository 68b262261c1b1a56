/* Finding the files that some paths stand for. */
#pragma once

#include "corpus/file.h"

enum { MOST_FILES = 1000000 };

struct candidate {
    char *path; /* absolute, or an upload's name */
    size_t shown_from;
    struct slice upload; /* `p` is NULL for a file on disk */
    const char *problem; /* why it is not worth trying, or NULL */
    bool is_missing;
};

/* Appends a struct candidate for each file, and for each folder that cannot be entered. Hidden
 * files and the state folder are passed over unless they are named. */
MUST bool gather(const char *path, const char *state, struct buf *candidates, struct err *e);
/* Puts them in order, without repeats. */
void candidates_sort(struct buf *candidates);
void candidates_free(struct buf *candidates);
/* A hash of `settings` and the file's bytes; of nothing known, if it cannot be read. */
struct hash candidate_digest(const struct candidate *candidate, const char *settings);
/* Absolute, with links to folders resolved. It need not exist. For the caller to free. */
char *path_made_whole(const char *path);
