#include "workspace/diff.h"

#include <git2.h>
#include <string.h>
#include <sys/stat.h>

enum { CONTEXT = 3 };

static const char no_newline[] = "\n\\ No newline at end of file\n";

struct stretch {
    size_t old_at, new_at;
    struct buf *hunks;
};

/* git counts from 1, and names an empty range by the line before it. */
static int on_hunk(const git_diff_delta *delta, const git_diff_hunk *h, void *context)
{
    (void)delta;
    const struct stretch *s = context;
    struct hunk hunk = { s->old_at + (size_t)(h->old_start - (h->old_lines > 0)),
                         (size_t)h->old_lines,
                         s->new_at + (size_t)(h->new_start - (h->new_lines > 0)),
                         (size_t)h->new_lines };
    BUF_PUSH(s->hunks, hunk);
    return 0;
}

static bool diff_stretch(struct slice old, struct slice new, struct stretch *s, struct err *e)
{
    static bool is_ready;
    git_diff_options options = { .version = GIT_DIFF_OPTIONS_VERSION,
                                 .flags = GIT_DIFF_FORCE_TEXT };
    if (slice_equal(old, new))
        return true;
    is_ready = is_ready || git_libgit2_init() > 0;
    return (is_ready && git_diff_buffers(old.p, old.n, NULL, new.p, new.n, NULL, &options, NULL,
                                         NULL, on_hunk, NULL, s) == 0) ||
           fail(e, "libgit2 cannot compare the two texts");
}

bool diff_lines(const struct lines *old, const struct lines *new, const bool *pinned,
                struct buf *hunks, struct err *e)
{
    struct stretch s = { .hunks = hunks };
    for (size_t i = 0; i <= old->count; i++) {
        if (i < old->count && !pinned[i])
            continue;
        size_t j = i < old->count ? s.new_at : new->count;
        while (j < new->count && !slice_equal(lines_at(old, i), lines_at(new, j)))
            j++;
        if (i < old->count && j == new->count)
            return fail(e,
                        "line %zu holds a secret, so it must stay exactly as it is: a patch that "
                        "changed, moved or removed it would quote the secret",
                        i + 1);
        TRY(diff_stretch(lines_between(old, s.old_at, i), lines_between(new, s.new_at, j), &s, e));
        s = (struct stretch){ i + 1, j + 1, hunks };
    }
    return true;
}

/* In quotes, with octal escapes, if it has any byte that either tool could take for its end. */
static void add_name(struct buf *out, const char *side, const char *path)
{
    bool plain = true;
    for (const uint8_t *c = (const uint8_t *)path; *c; c++)
        plain &= *c > ' ' && *c <= '~' && *c != '"' && *c != '\\';
    buf_printf(out, "%s%s/", plain ? "" : "\"", side);
    for (const uint8_t *c = (const uint8_t *)path; *c; c++)
        buf_printf(out, *c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\%03o" : "%c", *c);
    buf_add_text(out, plain ? "" : "\"");
}

static void add_side(struct buf *out, const char *mark, const char *side, const char *path,
                     bool exists)
{
    buf_add_text(out, mark);
    if (exists)
        add_name(out, side, path);
    buf_add_text(out, exists ? "\n" : "/dev/null\n");
}

static void add_lines(struct buf *out, const char *mark, const struct lines *lines, size_t from,
                      size_t to)
{
    for (; from < to; from++) {
        struct slice line = lines_at(lines, from);
        buf_add_text(out, mark);
        buf_add(out, line);
        buf_add_text(out, line.p[line.n - 1] == '\n' ? "" : no_newline);
    }
}

/* Writes the changes from `first` to `last` as one hunk. */
static void add_hunk(const struct lines *old, const struct lines *new, const bool *pinned,
                     const struct hunk *first, const struct hunk *last, struct buf *out)
{
    size_t end = last->old_at + last->old_count, before = 0, after = 0;
    while (after < CONTEXT && end + after < old->count && !pinned[end + after])
        after++;
    /* Both tools take a hunk with less context after it than before for the end of the file. */
    size_t most = end + after == old->count ? CONTEXT : after;
    while (before < most && before < first->old_at && !pinned[first->old_at - before - 1])
        before++;
    /* So one that a secret follows at once ends with a line of context that has no bytes, which git
     * skips and GNU patch takes as fuzz. So does one that git would take for the start of a file,
     * as all that it says is "after line 1". */
    bool is_abrupt = !after && (end < old->count || (end == 1 && pinned[0]));
    size_t old_count = before + end - first->old_at + after + is_abrupt;
    size_t new_count = before + last->new_at + last->new_count - first->new_at + after + is_abrupt;
    buf_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", first->old_at - before + (old_count > 0),
               old_count, first->new_at - before + (new_count > 0), new_count);
    size_t at = first->old_at - before;
    for (const struct hunk *h = first; h <= last; at = h->old_at + h->old_count, h++) {
        add_lines(out, " ", old, at, h->old_at);
        add_lines(out, "-", old, h->old_at, h->old_at + h->old_count);
        add_lines(out, "+", new, h->new_at, h->new_at + h->new_count);
    }
    add_lines(out, " ", old, end, end + after);
    buf_add_text(out, is_abrupt ? no_newline : "");
}

static bool share_context(const struct hunk *a, const struct hunk *b, const bool *pinned)
{
    size_t end = a->old_at + a->old_count;
    return b->old_at - end <= 2 * CONTEXT && !memchr(pinned + end, true, b->old_at - end);
}

bool diff_add_patch(const char *path, const struct version *old, const struct version *new,
                    const bool *pinned, struct buf *out, struct err *e)
{
    SCOPED(lines_free)
    struct lines before = lines_of(buf_slice(&old->bytes)),
                 after = lines_of(buf_slice(&new->bytes));
    SCOPED(buf_free) struct buf list = { 0 };
    TRY(diff_lines(&before, &after, pinned, &list, e));
    if (!list.n && old->exists == new->exists)
        return true;
    buf_add_text(out, "diff --git ");
    add_name(out, "a", path);
    add_side(out, " ", "b", path, true);
    if (old->exists != new->exists)
        buf_printf(out, "%s file mode %s\n", new->exists ? "new" : "deleted",
                   (new->exists ? new : old)->mode & S_IXUSR ? "100755" : "100644");
    if (!list.n) { /* GNU patch knows an empty file by git's id for one. */
        buf_add_text(out, new->exists ? "index 0000000..e69de29\n" : "index e69de29..0000000\n");
        return true;
    }
    add_side(out, "--- ", "a", path, old->exists);
    add_side(out, "+++ ", "b", path, new->exists);
    const struct hunk *first = BUF_ITEMS(&list, struct hunk),
                      *end = first + BUF_COUNT(&list, struct hunk);
    for (const struct hunk *last = first; last < end; last++) {
        if (last + 1 < end && share_context(last, last + 1, pinned))
            continue;
        add_hunk(&before, &after, pinned, first, last, out);
        first = last + 1;
    }
    return true;
}
