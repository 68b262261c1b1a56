/* Patches and edits from a model, and the repository's files that they meet. */
#include "base/text.h"
#include "fuzz.h"
#include "workspace/diff.h"
#include "workspace/patch.h"
#include "workspace/replace.h"
#include "workspace/rules.h"
#include "workspace/view.h"

/* Edits are made to a file's view, never to its bytes. */
static struct buf view_of(struct slice raw)
{
    SCOPED(secrets_free) struct secrets none = { 0 };
    struct buf view = { 0 };
    view_add(&none, raw, &view);
    return view;
}

/* A patch, and a file. */
static void patch(const struct input *in, struct err *e)
{
    SCOPED(file_patch_free) struct file_patch part = { 0 };
    struct slice rest = in->part[0];
    size_t before = rest.n;
    for (bool found; patch_take_file(&rest, &part, &found, e) && found; before = rest.n) {
        SCOPED(buf_free) struct buf text = view_of(part.creates ? slice_of("") : in->part[1]);
        HOLDS(rest.n < before);
        ATTEMPT(patch_apply(&part, &text, e));
    }
}

/* A file, the old text and the new. */
static void replace(const struct input *in, struct err *e)
{
    SCOPED(buf_free) struct buf text = view_of(in->part[0]), original = view_of(in->part[0]);
    ATTEMPT(replace_check_whole(in->part[1], in->part[2], e));
    if (!replace_once(&text, in->part[1], in->part[2], e))
        HOLDS(slice_equal(buf_slice(&text), buf_slice(&original)));
}

/* A path, a file, and what a model made of its view. */
static void edit(const struct input *in, struct err *e)
{
    SCOPED(secrets_free) struct secrets secrets = { 0 };
    SCOPED(buf_free) struct buf view = { 0 }, same = { 0 }, edited = { 0 };
    struct slice raw = in->part[1];
    if (view_is_binary(raw))
        return;
    secrets_learn(&secrets, fuzz_text(in->part[0]), raw);
    view_add(&secrets, raw, &view);
    SCOPED(lines_free)
    struct lines seen = lines_of(buf_slice(&view)), real = lines_of(text_without_bom(raw));
    HOLDS(seen.count == real.count && utf8_valid_prefix(buf_slice(&view)) == view.n);
    HOLDS(view_merge(&secrets, raw, buf_slice(&view), &same, e));
    HOLDS(slice_equal(buf_slice(&same), raw));
    ATTEMPT(view_merge(&secrets, raw, in->part[2], &edited, e));
}

/* A path, and a file before and after. The patch between them quotes no secret. */
static void diff(const struct input *in, struct err *e)
{
    SCOPED(secrets_free) struct secrets secrets = { 0 };
    SCOPED(buf_free) struct buf old = { 0 }, new = { 0 }, text = { 0 }, masked = { 0 };
    buf_add(&old, in->part[1]);
    buf_add(&new, in->part[2]);
    secrets_learn(&secrets, fuzz_text(in->part[0]), in->part[1]);
    SCOPED(free_scoped) bool *pinned = view_secret_lines(&secrets, in->part[1]);
    if (!diff_add_patch("file", &(struct version){ old.n > 0, 0644, old },
                        &(struct version){ new.n > 0, 0644, new }, pinned, &text, e))
        return;
    struct slice rest = slice_from(buf_slice(&text), slice_find(buf_slice(&text), slice_of("@@")));
    for (struct slice line; take_line(&rest, &line);)
        HOLDS((*line.p != ' ' && *line.p != '-') ||
              !secrets_mask(&secrets, slice_from(line, 1), &masked));
}

/* A .gitignore, and paths. */
static void rules(const struct input *in, struct err *e)
{
    (void)e;
    SCOPED(rules_free) struct rules list = { .ignores_case = in->count % 2 };
    rules_add(&list, in->part[0]);
    for (size_t i = 1; i < in->count; i++)
        rules_exclude(&list, fuzz_text(in->part[i]), i % 2);
}

fuzz_case *const fuzz_cases[] = { patch, replace, edit, diff, rules, NULL };
