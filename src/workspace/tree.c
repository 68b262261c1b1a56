#include "workspace/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "os/beneath.h"

enum { DEEPEST = 128, IGNORE_LIMIT = 1 << 20 };

struct walk {
    struct tree *tree;
    const struct tree_plan *plan;
    struct stat state;
    bool lacks_rules; /* a file of them was too large to read */
    struct buf path;  /* from the top of the repository, which is what .gitignore files match */
};

static bool read_regular(int folder, const char *path, size_t limit, struct buf *out, mode_t *mode,
                         struct err *e)
{
    SCOPED(fd_close) int fd = open_beneath(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 && errno == ELOOP)
        return fail(e, "%s is a symbolic link, or behind one, and links are refused", path);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(e, "cannot read %s", path);
    errno = EINVAL;
    if (!S_ISREG(status.st_mode))
        return fail(e, "%s is not a regular file", path);
    if ((size_t)status.st_size > limit) {
        errno = EFBIG;
        return fail(e, "%s is larger than the limit of %s", path, size_text(limit).text);
    }
    *mode = status.st_mode & ACCESSPERMS;
    out->n = 0;
    ssize_t n =
        TEMP_FAILURE_RETRY(read(fd, buf_room(out, (size_t)status.st_size), (size_t)status.st_size));
    if (n != status.st_size)
        return fail(e, "%s changed while it was being read", path);
    buf_grew(out, (size_t)n);
    return true;
}

bool tree_read(const struct tree *tree, const char *path, struct buf *out, mode_t *mode,
               struct err *e)
{
    return read_regular(tree->fd, path, TEXT_LIMIT, out, mode, e);
}

/* Returns the rules in force once this file, if it is there, has been read. */
static const struct rules *add_ignores(struct walk *w, int folder, const char *name,
                                       const struct rules *outer)
{
    SCOPED(buf_free) struct buf text = { 0 };
    if (!w->plan->respect_gitignore)
        return outer;
    if (!read_regular(folder, name, IGNORE_LIMIT, &text, &(mode_t){ 0 }, &(struct err){ 0 })) {
        w->lacks_rules |= errno == EFBIG;
        return outer;
    }
    struct rules *rules = must_have(malloc(sizeof *rules));
    *rules = (struct rules){ outer, .base = w->path.n };
    rules_add(rules, buf_slice(&text));
    BUF_PUSH(&w->tree->ignored, rules);
    return rules;
}

/* A project may be one folder of a repository, whose rules hold in it too. */
static const struct rules *add_outer_ignores(struct walk *w)
{
    const char *root = w->tree->root;
    const struct rules *rules = NULL;
    size_t whole = strlen(root), top = whole;
    for (; top; top = (size_t)((const char *)memrchr(root, '/', top) - root)) {
        SCOPED(free_scoped) char *git = text_format("%.*s/.git", (int)top, root);
        if (access(git, F_OK) == 0)
            break;
    }
    for (size_t at = top, step; top; at += step) {
        SCOPED(free_scoped) char *path = text_format("%.*s", (int)at, root);
        SCOPED(fd_close) int folder = open(path, O_PATH | O_CLOEXEC);
        rules = at == top ? add_ignores(w, folder, ".git/info/exclude", rules) : rules;
        if (at == whole)
            break;
        rules = add_ignores(w, folder, ".gitignore", rules);
        step = 1 + strcspn(root + at + 1, "/");
        buf_printf(&w->path, "%.*s/", (int)step - 1, root + at + 1);
    }
    w->tree->way = text_format("%s", buf_text(&w->path));
    return rules;
}

static bool is_dependency(const struct walk *w, int folder, const char *name, const char *path)
{
    size_t i, n;
    yyjson_val *named;
    yyjson_arr_foreach (w->plan->dependencies, i, n, named)
        if (yyjson_equals_str(named, path))
            return true;
    SCOPED(free_scoped) char *mark = text_format("%s/pyvenv.cfg", name);
    return !strcmp(name, "node_modules") || faccessat(folder, mark, F_OK, 0) == 0;
}

static enum item_kind classify(const struct walk *w, int folder, const char *name,
                               const struct stat *status, const struct rules *ignored)
{
    const char *path = buf_text(&w->path) + strlen(w->tree->way);
    bool is_folder = S_ISDIR(status->st_mode);
    if (rules_exclude(&w->tree->private, path, is_folder) ||
        rules_exclude(&w->tree->excluded, path, is_folder) ||
        (status->st_ino == w->state.st_ino && status->st_dev == w->state.st_dev))
        return ITEM_HIDDEN;
    if (is_folder && is_dependency(w, folder, name, path))
        return ITEM_DEPENDENCY;
    if (rules_exclude(ignored, buf_text(&w->path), is_folder) || strlen(path) >= PATH_MAX / 2)
        return ITEM_HIDDEN;
    return is_folder                  ? ITEM_FOLDER
           : S_ISREG(status->st_mode) ? ITEM_FILE
           : S_ISLNK(status->st_mode) ? ITEM_LINK
                                      : ITEM_HIDDEN;
}

static bool add_item(struct walk *w, struct item item, struct err *e)
{
    struct tree *tree = w->tree;
    item.path = must_have(strdup(buf_text(&w->path) + strlen(tree->way)));
    BUF_PUSH(&tree->items, item);
    if (item.kind != ITEM_FILE)
        return true;
    if (++tree->files > w->plan->max_files)
        return fail_setup(e, "the project has more than %" PRId64 " files (workspace.max_files)",
                          w->plan->max_files);
    return (tree->bytes += item.size) <= w->plan->max_bytes ||
           fail_setup(e, "the project is larger than %s (workspace.max_bytes)",
                      size_text((uint64_t)w->plan->max_bytes).text);
}

/* `w->path` names the folder. One that cannot be listed is hidden. */
static bool walk_folder(struct walk *w, int parent, const char *name, const struct rules *ignored,
                        int depth, struct err *e)
{
    SCOPED(folder_close) DIR *folder = depth < DEEPEST ? folder_open_beneath(parent, name) : NULL;
    struct stat status;
    if (!folder || fstat(dirfd(folder), &status) < 0)
        return depth ? add_item(w, (struct item){ .kind = ITEM_HIDDEN }, e)
                     : fail_errno(e, "cannot list %s", w->tree->root);
    size_t index = BUF_COUNT(&w->tree->items, struct item);
    TRY(add_item(w, (struct item){ .kind = ITEM_FOLDER, .changed = status.st_ctim }, e));
    buf_add_text(&w->path, depth ? "/" : "");
    ignored = add_ignores(w, dirfd(folder), ".gitignore", ignored);
    BUF_ITEMS(&w->tree->items, struct item)[index].ignored = ignored;
    for (size_t length = w->path.n; (name = folder_next(folder)); buf_truncate(&w->path, length)) {
        buf_add_text(&w->path, name);
        enum item_kind kind = fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) < 0
                                  ? ITEM_HIDDEN
                                  : classify(w, dirfd(folder), name, &status, ignored);
        TRY(kind == ITEM_FOLDER
                ? walk_folder(w, dirfd(folder), name, ignored, depth + 1, e)
                : add_item(w, (struct item){ .kind = kind, .size = status.st_size }, e));
    }
    return true;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct item *)a)->path, ((const struct item *)b)->path);
}

bool tree_scan(const char *root, const struct tree_plan *plan, struct tree *out, struct err *e)
{
    *out = (struct tree){ realpath(root, NULL), .fd = -1 };
    if (!out->root || (out->fd = open(out->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        fail_errno(e, "cannot open the workspace %s", root);
        return fail_as_setup(e);
    }
    if (!out->root[1])
        return fail_setup(e, "the workspace must be a project's folder, not /");
    size_t i, n;
    yyjson_val *line;
    rules_add_private(&out->private);
    yyjson_arr_foreach (plan->exclude, i, n, line)
        rules_add(&out->excluded, slice_of(yyjson_get_str(line)));
    struct walk w = { out, .plan = plan };
    (void)!stat(plan->state, &w.state);
    bool walked = walk_folder(&w, out->fd, ".", add_outer_ignores(&w), 0, e);
    buf_free(&w.path);
    TRY(walked && (!w.lacks_rules || fail_setup(e, "a .gitignore is larger than the limit of %s",
                                                size_text(IGNORE_LIMIT).text)));
    qsort(out->items.p, BUF_COUNT(&out->items, struct item), sizeof(struct item), by_path);
    return true;
}

void tree_free(struct tree *tree)
{
    for (size_t i = 0; i < BUF_COUNT(&tree->items, struct item); i++)
        free(BUF_ITEMS(&tree->items, struct item)[i].path);
    for (size_t i = 0; i < BUF_COUNT(&tree->ignored, struct rules *); i++) {
        rules_free(BUF_ITEMS(&tree->ignored, struct rules *)[i]);
        free(BUF_ITEMS(&tree->ignored, struct rules *)[i]);
    }
    if (tree->root)
        fd_close(&tree->fd);
    rules_free(&tree->private);
    rules_free(&tree->excluded);
    buf_free(&tree->ignored);
    buf_free(&tree->items);
    free(tree->root);
    free(tree->way);
    *tree = (struct tree){ 0 };
}

const struct item *tree_find(const struct tree *tree, const char *path)
{
    return bsearch(&(struct item){ .path = (char *)path }, tree->items.p,
                   BUF_COUNT(&tree->items, struct item), sizeof(struct item), by_path);
}

bool tree_holds(const struct tree *tree, const char *path)
{
    return path_is_within(path, tree->root);
}

bool tree_admits(const struct tree *tree, const char *path, struct err *e)
{
    const struct rules *ignored = tree_find(tree, "")->ignored;
    for (size_t at = 0, whole = strlen(path); at < whole; at++) {
        at += strcspn(path + at, "/");
        SCOPED(free_scoped) char *from_top = text_format("%s%.*s", tree->way, (int)at, path);
        const char *part = from_top + strlen(tree->way);
        const struct item *item = tree_find(tree, part);
        if (item ? item->kind >= ITEM_DEPENDENCY
                 : rules_exclude(&tree->private, part, at < whole) ||
                       rules_exclude(&tree->excluded, part, at < whole) ||
                       rules_exclude(ignored, from_top, at < whole))
            return fail(e, "%s is excluded from the workspace", part);
        if (item && item->kind == ITEM_LINK)
            return fail(e, "%s is a symbolic link, and links are refused", part);
        if (item && item->kind == ITEM_FILE && at < whole)
            return fail(e, "%s is a file, not a folder", part);
        ignored = item ? item->ignored : ignored;
    }
    return true;
}

void tree_add_newcomers(const struct tree *tree, struct buf *paths)
{
    for (size_t i = 0; i < BUF_COUNT(&tree->items, struct item); i++) {
        const struct item *item = &BUF_ITEMS(&tree->items, struct item)[i];
        struct stat now;
        if (item->kind != ITEM_FOLDER || fstatat(tree->fd, item->path, &now, AT_EMPTY_PATH) < 0 ||
            (now.st_ctim.tv_sec == item->changed.tv_sec &&
             now.st_ctim.tv_nsec == item->changed.tv_nsec))
            continue;
        SCOPED(folder_close) DIR *folder = folder_open_beneath(tree->fd, i ? item->path : ".");
        for (const char *name; folder && (name = folder_next(folder));) {
            SCOPED(free_scoped) char *path = text_format("%s%s%s", item->path, i ? "/" : "", name);
            const struct item *known = tree_find(tree, path);
            if (!known || ((known->kind == ITEM_FILE || known->kind == ITEM_LINK) &&
                           fstatat(dirfd(folder), name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
                           S_ISDIR(now.st_mode)))
                buf_add_listed(paths, path);
        }
    }
}
