#include "workspace/workspace.h"

#include <limits.h>

#include "base/text.h"
#include "os/beneath.h"
#include "workspace/sweep.h"
#include "workspace/view.h"

enum { PATH_LIMIT = 1024 };

struct original {
    char *path;
    struct version version;
};

bool workspace_open(const char *root, const struct tree_plan *plan, struct workspace *out,
                    struct err *e)
{
    struct generation first = { 0 };
    out->plan = *plan;
    BUF_PUSH(&out->generations, first);
    return tree_scan(root, plan, &out->tree, e);
}

void changes_free(struct buf *changes)
{
    BUF_EACH (changes, struct change *, change) {
        free((*change)->path);
        buf_free(&(*change)->now.bytes);
        buf_free(&(*change)->patch);
        free(*change);
    }
    buf_free(changes);
}

void workspace_free(struct workspace *ws)
{
    BUF_EACH (&ws->generations, struct generation, g) {
        buf_free(&g->changes);
        changes_free(&g->own);
    }
    BUF_EACH (&ws->originals, struct original *, original) {
        free((*original)->path);
        buf_free(&(*original)->version.bytes);
        free(*original);
    }
    buf_free(&ws->generations);
    buf_free(&ws->originals);
    secrets_free(&ws->secrets);
    tree_free(&ws->tree);
}

bool workspace_path(const struct workspace *ws, struct slice given, struct buf *out, struct err *e)
{
    buf_truncate(out, 0);
    if (given.n > PATH_LIMIT)
        return fail(e, "a path may have at most %d bytes", PATH_LIMIT);
    for (size_t i = 0; i < given.n; i++)
        if (given.p[i] < ' ' || given.p[i] == 0x7f)
            return fail(e, "a path may not hold control characters");
    if (given.n && *given.p == '/')
        return fail(e, "a path must be relative: an absolute one leads outside the workspace");
    for (struct slice part; given.n; given = slice_from(given, part.n + 1)) {
        part = (struct slice){ given.p, slice_find(given, slice_of("/")) };
        if (slice_equal(part, slice_of("..")))
            return fail(e, "a path may not hold '..', which could lead outside the workspace");
        if (part.n > NAME_MAX)
            return fail(e, "a name may have at most %d bytes", NAME_MAX);
        if (part.n && !slice_equal(part, slice_of(".")))
            buf_printf(out, "%s%.*s", out->n ? "/" : "", (int)part.n, part.p);
    }
    return tree_admits(&ws->tree, buf_text(out), e);
}

struct generation *workspace_generation(const struct workspace *ws, size_t number)
{
    return &BUF_ITEMS(&ws->generations, struct generation)[number];
}

size_t workspace_generations(const struct workspace *ws)
{
    return BUF_COUNT(&ws->generations, struct generation);
}

static int by_path(const void *a, const void *b)
{
    return strcmp((*(struct change *const *)a)->path, (*(struct change *const *)b)->path);
}

static const struct change *find(const struct buf *changes, const char *path)
{
    struct change **found =
        !changes->n
            ? NULL
            : bsearch(&(struct change *){ &(struct change){ .path = (char *)path } }, changes->p,
                      BUF_COUNT(changes, struct change *), sizeof *found, by_path);
    return found ? *found : NULL;
}

const struct change *workspace_change(const struct workspace *ws, const char *path)
{
    return find(&workspace_generation(ws, ws->current)->changes, path);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void workspace_list(const struct workspace *ws, const char *folder, struct buf *paths)
{
    bool has_new = false;
    BUF_EACH (&ws->tree.items, const struct item, item)
        if (item->kind == ITEM_FILE && path_is_within(item->path, folder) &&
            workspace_has(ws, item->path))
            BUF_PUSH(paths, item->path);
    BUF_EACH (&workspace_generation(ws, ws->current)->changes, struct change *, change) {
        if ((*change)->original->exists || !path_is_within((*change)->path, folder))
            continue;
        BUF_PUSH(paths, (*change)->path);
        has_new = true;
    }
    if (has_new)
        qsort(paths->p, BUF_COUNT(paths, char *), sizeof(char *), by_text);
}

bool workspace_has(const struct workspace *ws, const char *path)
{
    const struct change *change = workspace_change(ws, path);
    const struct item *item = change ? NULL : tree_find(&ws->tree, path);
    return change ? change->now.exists : item && item->kind == ITEM_FILE;
}

bool workspace_read_raw(const struct workspace *ws, const char *path, struct buf *out,
                        struct err *e)
{
    const struct change *change = workspace_change(ws, path);
    if (!change)
        return tree_read(&ws->tree, path, out, &(mode_t){ 0 }, e);
    out->n = 0;
    buf_add(out, buf_slice(&change->now.bytes));
    return true;
}

static void learn(void *secrets, size_t index, const char *path, struct slice raw)
{
    (void)index;
    secrets_learn(secrets, path, raw);
}

struct secrets *workspace_secrets(struct workspace *ws)
{
    if (ws->knows_secrets)
        return &ws->secrets;
    SCOPED(buf_free) struct buf paths = { 0 };
    size_t current = ws->current;
    ws->current = 0; /* What a model made up is no secret. */
    workspace_list(ws, "", &paths);
    sweep_files(ws, &paths, learn, &ws->secrets);
    ws->current = current;
    ws->knows_secrets = true;
    return &ws->secrets;
}

bool workspace_read(struct workspace *ws, const char *path, struct buf *out, struct err *e)
{
    SCOPED(buf_free) struct buf raw = { 0 };
    const struct item *item = tree_find(&ws->tree, path);
    buf_truncate(out, 0);
    if (item && item->kind == ITEM_FOLDER)
        return fail(e, "%s is a folder", *path ? path : ".");
    if (!workspace_has(ws, path))
        return fail(e, "%s does not exist", path);
    TRY(workspace_read_raw(ws, path, &raw, e));
    if (view_is_binary(buf_slice(&raw)))
        return fail(e, "%s is not text", path);
    if (!workspace_change(ws, path)) /* It may have been saved again since the project was read. */
        secrets_learn(&ws->secrets, path, buf_slice(&raw));
    view_add(workspace_secrets(ws), buf_slice(&raw), out);
    return true;
}

void workspace_mask(struct workspace *ws, struct slice text, struct buf *out)
{
    SCOPED(buf_free) struct buf masked = { 0 };
    secrets_learn(&ws->secrets, NULL, text);
    secrets_mask(workspace_secrets(ws), text, &masked);
    for (size_t i = 0; i < masked.n; i++)
        masked.p[i] = masked.p[i] ? masked.p[i] : ' ';
    utf8_add_repaired(out, buf_slice(&masked));
}

bool workspace_original(struct workspace *ws, const char *path, const struct version **out,
                        struct err *e)
{
    BUF_EACH (&ws->originals, struct original *, known) {
        *out = &(*known)->version;
        if (!strcmp((*known)->path, path))
            return true;
    }
    struct version version = { 0 };
    version.exists = tree_read(&ws->tree, path, &version.bytes, &version.mode, e);
    bool is_sound = version.exists ? tree_find(&ws->tree, path) ||
                                         fail(e, "%s appeared after the task began", path)
                                   : errno == ENOENT;
    if (!is_sound) {
        buf_free(&version.bytes);
        return false;
    }
    struct original *original = must_have(malloc(sizeof *original));
    *original = (struct original){ text_format("%s", path), version };
    BUF_PUSH(&ws->originals, original);
    secrets_learn(&ws->secrets, path, buf_slice(&version.bytes));
    *out = &original->version;
    return true;
}

void workspace_commit(struct workspace *ws, size_t parent, struct buf *changes)
{
    struct generation made = { parent, .own = *changes };
    *changes = (struct buf){ 0 };
    buf_room(&made.own, 1), buf_room(&made.changes, 1);
    qsort(made.own.p, BUF_COUNT(&made.own, struct change *), sizeof(struct change *), by_path);
    BUF_EACH (&workspace_generation(ws, parent)->changes, struct change *, change)
        if (!find(&made.own, (*change)->path))
            BUF_PUSH(&made.changes, *change);
    BUF_EACH (&made.own, struct change *, change)
        if ((*change)->patch.n)
            BUF_PUSH(&made.changes, *change);
    qsort(made.changes.p, BUF_COUNT(&made.changes, struct change *), sizeof(struct change *),
          by_path);
    ws->current = workspace_generations(ws);
    BUF_PUSH(&ws->generations, made);
}

void workspace_add_patch(const struct workspace *ws, struct buf *out)
{
    BUF_EACH (&workspace_generation(ws, ws->current)->changes, struct change *, change)
        buf_add(out, buf_slice(&(*change)->patch));
}
