#include "agent/reading.h"

#include "base/text.h"
#include "workspace/sweep.h"

/* Whole lines, if even one fits. Says whether all did. */
static bool add_within(struct slice text, size_t most, struct buf *out)
{
    const uint8_t *feed = text.n > most ? memrchr(text.p, '\n', most) : NULL;
    utf8_add_repaired(out, (struct slice){ text.p, text.n <= most ? text.n
                                                   : feed         ? (size_t)(feed - text.p) + 1
                                                                  : most });
    return text.n <= most;
}

void reading_note(struct task *t, const char *path)
{
    if (!buf_has_listed(&t->files_read, path))
        buf_add_listed(&t->files_read, path);
}

static bool read_file(struct task *t, const struct action *a, const char *path, size_t most,
                      struct buf *out, struct err *e)
{
    SCOPED(buf_free) struct buf view = { 0 };
    TRY(workspace_read(&t->ws, path, &view, e));
    SCOPED(lines_free) struct lines lines = lines_of(buf_slice(&view));
    size_t from = a->start_line ? (size_t)a->start_line - 1 : 0;
    size_t to =
        a->end_line && (size_t)a->end_line < lines.count ? (size_t)a->end_line : lines.count;
    if (from >= to && a->start_line)
        return fail(e, "%s has %zu lines, and none in that range", path, lines.count);
    reading_note(t, path);
    if (add_within(lines_between(&lines, from, to), most, out))
        return true;
    while (lines.starts[to] - lines.starts[from] > most && to > from + 1)
        to--;
    buf_printf(out, "[cut after line %zu of %zu; read a range of lines for more]\n", to,
               lines.count);
    return true;
}

/* Where there are too many, folders are summed up below the greatest depth that fits. */
static void list_files(const struct buf *paths, size_t skipped, size_t most, struct buf *out)
{
    const char *const *all = BUF_ITEMS(paths, const char *);
    size_t count = BUF_COUNT(paths, char *), lines = SIZE_MAX;
    for (int depth = count <= most ? INT32_MAX : 4; depth > 0 && lines > most; depth--) {
        buf_truncate(out, 0);
        lines = 0;
        for (size_t i = 0, next; i < count && lines++ < most; i = next) {
            size_t n = skipped;
            for (int d = 0; d < depth && all[i][n]; d++)
                n += 1 + strcspn(all[i] + n + 1, "/");
            for (next = i + 1; all[i][n] && next < count && !strncmp(all[i], all[next], n + 1);)
                next++;
            if (next - i > 1)
                buf_printf(out, "%.*s/ (%zu files)\n", (int)n, all[i], next - i);
            else
                buf_printf(out, "%s\n", all[i]);
        }
    }
    buf_add_text(out, lines > most ? "[and more]\n" : "");
}

static bool has_files(const struct workspace *ws, const char *path)
{
    SCOPED(buf_free) struct buf paths = { 0 };
    workspace_list(ws, path, &paths);
    return paths.n;
}

bool reading_do(struct task *t, const struct action *a, const char *path, struct buf *out,
                struct err *e)
{
    const struct tool_rule *rule = &t->policy.tools[a->type];
    SCOPED(buf_free) struct buf text = { 0 }, masked = { 0 }, paths = { 0 };
    bool has_more = false;
    if (a->type == ACTION_READ_FILE)
        return read_file(t, a, path, (size_t)rule->max_bytes, out, e);
    if (*path && !tree_find(&t->ws.tree, path) && !has_files(&t->ws, path))
        return fail(e, "%s does not exist", path);
    if (a->type == ACTION_SHOW_DIFF) {
        workspace_add_patch(&t->ws, &text);
    } else if (a->type == ACTION_SEARCH_TEXT) {
        if (!*a->query || strchr(a->query, '\n'))
            return fail(e, "a query must be one line of text");
        has_more = sweep_search(&t->ws, path, slice_of(a->query), (size_t)rule->max_results, &text);
    } else {
        workspace_list(&t->ws, path, &paths);
        list_files(&paths, strlen(path), (size_t)rule->max_results, &text);
    }
    secrets_mask(workspace_secrets(&t->ws), buf_slice(&text), &masked); /* A name may hold one. */
    has_more |= !add_within(buf_slice(&masked), (size_t)rule->max_bytes, out);
    buf_add_text(out, has_more ? "[there is more]\n" : text.n ? "" : "[nothing]\n");
    return true;
}
