/* The project as a task has changed it. An edit makes a generation, which lives in memory and holds
 * only the files that differ. Every path here is relative, and comes from workspace_path(). */
#pragma once

#include "workspace/diff.h"
#include "workspace/secrets.h"
#include "workspace/tree.h"

/* One state of one file. It never changes once it is part of a generation. */
struct change {
    char *path;
    struct version now;
    const struct version *original;
    struct buf patch; /* from the original to `now`; empty if they are the same */
};

struct generation {
    size_t parent;
    struct buf
        changes;    /* a struct change * for each file that differs from the original, by path */
    struct buf own; /* those that it made */
};

/* Starts as { 0 }. */
struct workspace {
    struct tree tree;
    struct tree_plan plan;
    struct buf generations; /* the first is the original */
    size_t current;
    struct buf originals; /* of the files that were changed */
    struct secrets secrets;
    bool knows_secrets;
};

/* Call workspace_free() after a failure too. */
MUST bool workspace_open(const char *root, const struct tree_plan *plan, struct workspace *out,
                         struct err *e);
void workspace_free(struct workspace *ws);

/* Replaces `out` with the plain form of a path that a model gave; "" is the root. Fails if it leads
 * outside, through a link, or to what is excluded. */
MUST bool workspace_path(const struct workspace *ws, struct slice given, struct buf *out,
                         struct err *e);
/* Appends the path of each file in or below `folder`, in order, as a borrowed const char *. */
void workspace_list(const struct workspace *ws, const char *folder, struct buf *paths);
bool workspace_has(const struct workspace *ws, const char *path);
/* Replaces `out` with the bytes, secrets and all. Threads may call this at once. */
MUST bool workspace_read_raw(const struct workspace *ws, const char *path, struct buf *out,
                             struct err *e);
/* Replaces `out` with the file as in view.h. */
MUST bool workspace_read(struct workspace *ws, const char *path, struct buf *out, struct err *e);
/* Every secret in the project. The first call reads all of it. */
struct secrets *workspace_secrets(struct workspace *ws);
/* Appends any other text, such as a recipe's output, as a model may see it. */
void workspace_mask(struct workspace *ws, struct slice text, struct buf *out);

struct generation *workspace_generation(const struct workspace *ws, size_t number);
size_t workspace_generations(const struct workspace *ws);
/* The file as the project had it when it was first asked for. */
MUST bool workspace_original(struct workspace *ws, const char *path, const struct version **out,
                             struct err *e);
/* NULL if the current generation has the original. */
const struct change *workspace_change(const struct workspace *ws, const char *path);
/* Takes `changes`, a struct change * for each, and makes them the child of `parent`, and current.
 */
void workspace_commit(struct workspace *ws, size_t parent, struct buf *changes);
/* Appends the patch of the current generation. */
void workspace_add_patch(const struct workspace *ws, struct buf *out);
void changes_free(struct buf *changes);
