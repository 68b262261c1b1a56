#include "workspace/draft.h"

#include "base/text.h"
#include "os/beneath.h"
#include "workspace/patch.h"
#include "workspace/replace.h"
#include "workspace/view.h"

enum { MOST_FILES = 2000, PLAIN_MODE = 0644, PROGRAM_MODE = 0755 };

static bool check_apart(const struct buf *changes, const char *path, struct err *e)
{
    BUF_EACH (changes, struct change *, other)
        if (strcmp(path, (*other)->path) != 0 &&
            (path_is_within(path, (*other)->path) || path_is_within((*other)->path, path)))
            return fail(e, "%s and %s cannot both be files", path, (*other)->path);
    return true;
}

/* The draft's own copy of a file, which need not exist. */
static bool open_file(struct draft *d, struct slice given, struct change **out, struct err *e)
{
    SCOPED(buf_free) struct buf name = { 0 };
    const struct version *original;
    TRY(workspace_path(d->ws, given, &name, e));
    const char *path = buf_text(&name);
    const struct item *item = tree_find(&d->ws->tree, path);
    if (item && item->kind == ITEM_FOLDER)
        return fail(e, "%s is a folder", *path ? path : ".");
    BUF_EACH (&d->changes, struct change *, known) {
        *out = *known;
        if (!strcmp((*known)->path, path))
            return true;
    }
    if (BUF_COUNT(&d->changes, struct change *) == MOST_FILES)
        return fail(e, "an edit may change at most %d files", MOST_FILES);
    TRY(check_apart(&d->changes, path, e) &&
        check_apart(&workspace_generation(d->ws, d->ws->current)->changes, path, e) &&
        workspace_original(d->ws, path, &original, e));
    if (view_is_binary(buf_slice(&original->bytes)))
        return fail(e, "%s is not text", path);
    const struct change *current = workspace_change(d->ws, path);
    const struct version *now = current ? &current->now : original;
    *out = must_have(malloc(sizeof **out));
    **out = (struct change){ text_format("%s", path),
                             { now->exists, .mode = now->mode },
                             .original = original };
    buf_add(&(*out)->now.bytes, buf_slice(&now->bytes));
    BUF_PUSH(&d->changes, *out);
    return true;
}

static size_t count_placeholders(struct slice text)
{
    size_t count = 0;
    for (struct slice line; take_line(&text, &line);)
        count += secrets_placeholder_is_in(line);
    return count;
}

static bool set_text(struct draft *d, struct change *c, struct slice text, struct err *e)
{
    SCOPED(buf_free) struct buf raw = { 0 };
    if (view_is_binary(text))
        return fail(e, "%s: the text holds a NUL", c->path);
    if (!c->now.exists)
        buf_add(&raw, text);
    else if (!view_merge(workspace_secrets(d->ws), buf_slice(&c->now.bytes), text, &raw, e))
        return fail_within(e, "%s", c->path);
    if (count_placeholders(buf_slice(&raw)) > count_placeholders(buf_slice(&c->now.bytes)))
        return fail(e, "%s: a secret's placeholder may stay on its own line, but may not be copied",
                    c->path);
    if (raw.n > TEXT_LIMIT)
        return fail(e, "%s would be larger than the limit of %s", c->path,
                    size_text(TEXT_LIMIT).text);
    struct buf old = c->now.bytes;
    c->now = (struct version){ true,
                               c->original->exists ? c->original->mode
                               : c->now.exists     ? c->now.mode
                                                   : PLAIN_MODE,
                               raw };
    raw = old;
    return true;
}

static bool check_exists(const struct change *c, struct err *e)
{
    return c->now.exists || fail(e, "%s does not exist", c->path);
}

static void add_view(struct draft *d, const struct change *c, struct buf *out)
{
    view_add(workspace_secrets(d->ws), buf_slice(&c->now.bytes), out);
}

bool draft_write(struct draft *d, struct slice path, struct slice content, struct err *e)
{
    struct change *c;
    return open_file(d, path, &c, e) &&
           (!c->now.exists || replace_check_whole(buf_slice(&c->now.bytes), content, e)) &&
           set_text(d, c, content, e);
}

bool draft_replace(struct draft *d, struct slice path, struct slice old, struct slice new,
                   struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 }, quoted = { 0 };
    struct change *c;
    TRY(open_file(d, path, &c, e) && check_exists(c, e));
    add_view(d, c, &text);
    view_add_plain_endings(old, &quoted);
    if (!replace_check_whole(old, new, e) || !replace_once(&text, buf_slice(&quoted), new, e))
        return fail_within(e, "%s", c->path);
    return set_text(d, c, buf_slice(&text), e);
}

static void remove_file(struct change *c)
{
    buf_free(&c->now.bytes);
    c->now.exists = false;
}

bool draft_delete(struct draft *d, struct slice path, struct err *e)
{
    struct change *c;
    TRY(open_file(d, path, &c, e) && check_exists(c, e));
    remove_file(c);
    return true;
}

static bool apply_file(struct draft *d, const struct file_patch *patch, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    struct change *c;
    TRY(open_file(d, buf_slice(&patch->path), &c, e));
    TRY(patch->creates ? !c->now.exists || fail(e, "%s exists already", c->path)
                       : check_exists(c, e));
    add_view(d, c, &text);
    if (!patch_apply(patch, &text, e))
        return fail_within(e, "%s", c->path);
    if (patch->deletes && text.n && patch->hunks.n)
        return fail(e, "%s has lines that the patch does not remove", c->path);
    TRY(set_text(d, c, buf_slice(&text), e));
    c->now.mode = patch->is_executable && !c->original->exists ? PROGRAM_MODE : c->now.mode;
    if (patch->deletes)
        remove_file(c);
    return true;
}

bool draft_apply(struct draft *d, struct slice patch, struct err *e)
{
    SCOPED(file_patch_free) struct file_patch file = { 0 };
    SCOPED(buf_free) struct buf plain = { 0 };
    view_add_plain_endings(text_without_bom(patch), &plain);
    patch = buf_slice(&plain);
    for (bool found = true; found;)
        TRY(patch_take_file(&patch, &file, &found, e) && (!found || apply_file(d, &file, e)));
    return d->changes.n ||
           fail(e,
                "that is not a unified diff: it needs '--- a/PATH', '+++ b/PATH' and '@@' lines");
}

static bool is_same(const struct version *a, const struct version *b)
{
    return a->exists == b->exists && slice_equal(buf_slice(&a->bytes), buf_slice(&b->bytes));
}

static void count_growth(const struct version *from, const struct version *to, int64_t *files,
                         int64_t *bytes)
{
    *files += to->exists - from->exists;
    *bytes += (int64_t)to->bytes.n - (int64_t)from->bytes.n;
}

bool draft_finish(struct draft *d, struct err *e)
{
    struct workspace *ws = d->ws;
    int64_t files = ws->tree.files, bytes = ws->tree.bytes;
    bool differs = false;
    BUF_EACH (&workspace_generation(ws, ws->current)->changes, struct change *, change)
        count_growth((*change)->original, &(*change)->now, &files, &bytes);
    BUF_EACH (&d->changes, struct change *, change) {
        struct change *c = *change;
        const struct change *current = workspace_change(ws, c->path);
        const struct version *before = current ? &current->now : c->original;
        SCOPED(free_scoped)
        bool *pinned = view_secret_lines(workspace_secrets(ws), buf_slice(&c->original->bytes));
        if (!diff_add_patch(c->path, c->original, &c->now, pinned, &c->patch, e))
            return fail_within(e, "%s", c->path);
        count_growth(before, &c->now, &files, &bytes);
        differs |= !is_same(before, &c->now);
    }
    if (files > ws->plan.max_files || bytes > ws->plan.max_bytes)
        return fail(e, "the edit would take the project over workspace.%s",
                    bytes > ws->plan.max_bytes ? "max_bytes" : "max_files");
    return differs || fail(e, "the edit changes nothing");
}

void draft_free(struct draft *d)
{
    changes_free(&d->changes);
}
