/* The original project: a list of what is in it, made once. It is read in place and never written.
 */
#pragma once

#include <sys/stat.h>

#include "base/json.h"
#include "workspace/rules.h"

enum { TEXT_LIMIT = 16 << 20 };

enum item_kind {
    ITEM_FILE,
    ITEM_FOLDER,
    ITEM_LINK,       /* recipes see it; a model does not */
    ITEM_DEPENDENCY, /* a folder that recipes may read; a model may not */
    ITEM_HIDDEN,     /* nobody sees it, or what is in it */
};

struct item {
    char *path;
    enum item_kind kind;
    int64_t size;
    struct timespec changed;     /* of a folder */
    const struct rules *ignored; /* in a folder */
};

struct tree_plan {
    int64_t max_files, max_bytes;
    bool respect_gitignore;
    yyjson_val *exclude;      /* a list of .gitignore lines; may be NULL */
    yyjson_val *dependencies; /* a list of paths, besides the usual ones; may be NULL */
    const char *state;        /* tacet's own folder, which is hidden if it lies inside */
};

/* Starts as { 0 }. */
struct tree {
    char *root; /* absolute, without links */
    int fd;
    struct buf items; /* by path; the first is the root, "" */
    int64_t files, bytes;
    /* The rest is private to tree.c. */
    char *way; /* from the top of the repository to the root */
    struct rules private, excluded;
    struct buf ignored;
};

/* Call tree_free() after a failure too. */
MUST bool tree_scan(const char *root, const struct tree_plan *plan, struct tree *out,
                    struct err *e);
void tree_free(struct tree *tree);

const struct item *tree_find(const struct tree *tree, const char *path);
/* Whether an absolute path without links lies in the project. */
bool tree_holds(const struct tree *tree, const char *path);
/* Fails unless a model may name `path`, whether or not it exists. */
MUST bool tree_admits(const struct tree *tree, const char *path, struct err *e);
/* Replaces `out` with a regular file of at most TEXT_LIMIT bytes. If it is missing, errno is
 * ENOENT. */
MUST bool tree_read(const struct tree *tree, const char *path, struct buf *out, mode_t *mode,
                    struct err *e);
/* Appends each path that has appeared, or become a folder, since the scan, and a NUL. */
void tree_add_newcomers(const struct tree *tree, struct buf *paths);
