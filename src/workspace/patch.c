#include "workspace/patch.h"

#include <string.h>

#include "workspace/lines.h"
#include "workspace/pattern.h"
#include "workspace/replace.h"

enum { MOST_HUNKS = 1000 };

static bool starts(struct slice text, const char *prefix)
{
    return slice_starts(text, slice_of(prefix));
}

/* Replaces `out` with a name, which git may have quoted and diff followed with a time. */
static void read_name(struct slice text, const char *side, struct buf *out)
{
    buf_truncate(out, 0);
    size_t tab = slice_find(text, slice_of("\t"));
    text = tab < text.n ? (struct slice){ text.p, tab } : slice_trim(text);
    bool is_quoted = text.n > 1 && *text.p == '"';
    for (size_t i = is_quoted; i < text.n - is_quoted; i++) {
        uint8_t c = text.p[i];
        if (is_quoted && c == '\\' && i + 4 < text.n && text.p[i + 1] >= '0' &&
            text.p[i + 1] <= '3') {
            c = (uint8_t)((text.p[i + 1] & 7) << 6 | (text.p[i + 2] & 7) << 3 |
                          (text.p[i + 3] & 7));
            i += 3;
        } else if (is_quoted && c == '\\') {
            c = text.p[++i];
        }
        BUF_PUSH(out, c);
    }
    if (starts(buf_slice(out), side))
        buf_drop_front(out, strlen(side));
}

static bool starts_names(struct slice text)
{
    struct slice first, second;
    return starts(text, "--- ") && take_line(&text, &first) && starts(text, "+++ ") &&
           take_line(&text, &second) && starts(text, "@@");
}

static bool starts_file(struct slice text)
{
    return starts(text, "diff --git ") || starts_names(text);
}

/* A hunk that changes "-- a" to "++ b" looks like the names of a file, but not like git's. */
static bool ends_hunks(struct slice text, bool is_gits)
{
    return starts_file(text) && (!is_gits || starts(text, "diff") || starts(text, "--- a/") ||
                                 starts(text, "--- /dev/null"));
}

static bool read_names(struct slice *text, struct file_patch *out, struct err *e)
{
    SCOPED(buf_free) struct buf old = { 0 };
    struct slice first, second;
    take_line(text, &first);
    take_line(text, &second);
    read_name(slice_from(first, strlen("--- ")), "a/", &old);
    out->creates = !strcmp(buf_text(&old), "/dev/null");
    out->deletes = starts(second, "+++ /dev/null");
    read_name(slice_from(out->deletes ? first : second, strlen("+++ ")), out->deletes ? "a/" : "b/",
              &out->path);
    return out->creates || slice_equal(buf_slice(&old), buf_slice(&out->path)) ||
           fail(e, "a patch may not rename a file: delete it and write the new one");
}

/* git gives an empty file no hunk, so its name is only in this line, twice. */
static bool read_git_header(struct slice *text, struct file_patch *out, struct err *e)
{
    static struct pattern unusable = {
        .source =
            "\\A(?:rename |copy |old mode |GIT binary|Binary files|(?:new|deleted) file mode 1[26])"
    };
    struct slice line;
    take_line(text, &line);
    line = slice_from(line, strlen("diff --git "));
    SCOPED(free_scoped)
    char *name = text_format("%.*s\t", (int)line.n / 2, slice_from(line, line.n / 2 + 1).p);
    read_name(slice_of(name), "b/", &out->path);
    while (!starts_file(*text) && !starts(*text, "@@") && take_line(text, &line)) {
        if (pattern_is_in(&unusable, line))
            return fail(
                e,
                "a patch may change only the text of files: no links, modes, renames or binaries");
        out->creates |= starts(line, "new file mode ");
        out->deletes |= starts(line, "deleted file mode ");
        out->is_executable |= starts(line, "new file mode 100755");
    }
    return true;
}

bool patch_take_file(struct slice *text, struct file_patch *out, bool *found, struct err *e)
{
    struct slice line;
    file_patch_free(out);
    while (!starts_file(*text) && take_line(text, &line))
        if (starts(line, "@@"))
            return fail(e, "a hunk must follow the lines '--- a/PATH' and '+++ b/PATH'");
    *found = text->n;
    bool is_gits = !starts_names(*text);
    TRY(!*found || !is_gits || read_git_header(text, out, e));
    TRY(!starts_names(*text) || read_names(text, out, e));
    out->hunks = *text;
    while (!ends_hunks(*text, is_gits) && take_line(text, &line))
        continue;
    out->hunks.n -= text->n;
    return !*found || out->hunks.n || out->creates || out->deletes ||
           fail(e, "a file of the patch has no hunk");
}

/* Models miscount, so a hunk lasts for as long as its lines look like a hunk's. */
static bool take_hunk(struct slice *hunks, struct buf *old, struct buf *new, bool *is_open,
                      struct err *e)
{
    size_t blanks = 0;
    for (struct slice line; !starts(*hunks, "@@") && take_line(hunks, &line);) {
        if (!line.n) {
            blanks++;
            continue;
        }
        if (*line.p == '\\') {
            *is_open = true;
            continue;
        }
        if (!*line.p || !strchr(" +-", *line.p))
            return fail(e, "each line of a hunk must start with a space, + or -");
        for (; blanks; blanks--)
            buf_add_text(old, "\n"), buf_add_text(new, "\n");
        if (*line.p != '+')
            buf_printf(old, "%.*s\n", (int)line.n - 1, line.p + 1);
        if (*line.p != '-')
            buf_printf(new, "%.*s\n", (int)line.n - 1, line.p + 1);
    }
    return true;
}

bool patch_apply(const struct file_patch *patch, struct buf *text, struct err *e)
{
    static struct pattern place = { .source = "\\A@@ -(\\d{1,9})" };
    size_t shift = 0, index = 1;
    bool is_open = false;
    for (struct slice hunks = patch->hunks, line; take_line(&hunks, &line); index++) {
        SCOPED(buf_free) struct buf old = { 0 }, new = { 0 };
        struct match m = { 0 };
        bool is_placed = pattern_next(&place, line, &m);
        if (index > MOST_HUNKS)
            return fail(e, "a file may have at most %d hunks", MOST_HUNKS);
        TRY(take_hunk(&hunks, &old, &new, &is_open, e));
        size_t stated = match_number(&m, 1) - (old.n > 0),
               at = is_placed ? stated + shift : SIZE_MAX;
        at = patch->creates ? 0 : at;
        if (!replace_lines(text, buf_slice(&old), buf_slice(&new), &at, e))
            return fail_within(e, "hunk %zu", index);
        shift = (is_placed ? at - stated : shift) + lines_count(buf_slice(&new)) -
                lines_count(buf_slice(&old));
    }
    if (patch->creates && is_open && text->n)
        buf_truncate(text, text->n - 1);
    return true;
}

void file_patch_free(struct file_patch *patch)
{
    buf_free(&patch->path);
    *patch = (struct file_patch){ 0 };
}
