#include "sandbox/tools.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "os/beneath.h"

enum { MOST_LINKS = 8, SMALL_FILE = 1 << 20 };

static const char system_path[] = "/usr/local/bin:/usr/bin:/bin";
/* The rest of /etc may hold credentials. */
static const char system_parts[] =
    "{usr,bin,sbin,lib,lib32,lib64,nix/store,etc/{alternatives,ld.so.cache,passwd,group,hosts,"
    "localtime,ssl/certs,ssl/openssl.cnf,python3*,java-*}}";
/* The rest of a folder with bin/ and lib/ may be anything. */
static const char installation_parts[] = "{bin,lib,lib64,libexec,include,share,conf,pyvenv.cfg}";
static const char *const usual_tools[] = { "python3", "python", "node", "go",   "cargo",
                                           "java",    "ruby",   "cc",   "make", "cmake" };
/* Folders of the user's home that one of those needs, and the variable that tells it where they
 * are. */
static const struct {
    const char *tool, *folder, *variable, *value;
} home_parts[] = {
    { "cargo", ".rustup", "RUSTUP_HOME", ".rustup" },
    { "cargo", ".cargo/registry", "CARGO_HOME", ".cargo" },
    { "go", "go/pkg/mod", "GOMODCACHE", "go/pkg/mod" },
    { "python3", ".local/lib", "PYTHONUSERBASE", ".local" },
};
static const char *const fixed_variables[] = {
    "LANG=C.UTF-8",
    "TERM=dumb",
    "NO_COLOR=1",
    "CI=true",
    "USER=recipe",
    "PYTHONDONTWRITEBYTECODE=1",
    "PYTHONUNBUFFERED=1",
    "CARGO_NET_OFFLINE=true",
    "GOPROXY=off",
    "GOTOOLCHAIN=local",
    "npm_config_update_notifier=false",
    "npm_config_offline=true",
};

struct tools {
    const struct workspace *ws;
    char *home, *state;
    char *python;                          /* the prefix of the one that a recipe finds first */
    struct buf readable, links, variables; /* lists of texts */
    struct buf path;
    bool has[COUNT(usual_tools)];
};

static void tools_free(struct tools *t)
{
    free(t->home), free(t->state), free(t->python);
    buf_free(&t->readable), buf_free(&t->links), buf_free(&t->variables), buf_free(&t->path);
}

/* Only `pattern` is one: the folder's name may have any character. */
static glob_t expand(const char *folder, const char *pattern)
{
    SCOPED(buf_free) struct buf whole = { 0 };
    glob_t found = { 0 };
    for (; *folder; folder++)
        buf_printf(&whole, "%s%c", strchr("\\*?[]{},", *folder) ? "\\" : "", *folder);
    buf_printf(&whole, "/%s", pattern);
    glob(buf_text(&whole), GLOB_BRACE, NULL, &found);
    return found;
}

static bool exists(const char *folder, const char *pattern)
{
    SCOPED(globfree) glob_t found = expand(folder, pattern);
    return found.gl_pathc;
}

/* Makes `path` lead where it does outside, which grants nothing. */
static void add_link(struct tools *t, const char *path)
{
    if (!tree_holds(&t->ws->tree, path) && !buf_has_listed(&t->links, path))
        buf_add_listed(&t->links, path);
}

static bool is_readable(const struct tools *t, const char *path)
{
    for (const char *known = NULL; (known = buf_next_listed(&t->readable, known));)
        if (path_is_within(path, known))
            return true;
    return false;
}

/* A folder that holds the project, the home or the state is granted by its other parts. */
static void add_real(struct tools *t, const char *real)
{
    const char *const closed[] = { t->ws->tree.root, t->state, t->home };
    bool holds_one = false;
    if (is_readable(t, real) || tree_holds(&t->ws->tree, real) ||
        (t->state && path_is_within(real, t->state)) || (t->home && !strcmp(real, t->home)))
        return;
    for (size_t i = 0; i < COUNT(closed); i++)
        holds_one |= closed[i] && path_is_within(closed[i], real);
    if (!holds_one)
        buf_add_listed(&t->readable, real);
    SCOPED(folder_close) DIR *folder = holds_one && real[1] ? opendir(real) : NULL;
    for (const char *name; folder && (name = folder_next(folder));) {
        SCOPED(free_scoped) char *part = text_format("%s/%s", real, name);
        struct stat status;
        if (lstat(part, &status) == 0)
            (S_ISLNK(status.st_mode) ? add_link : add_real)(t, part);
    }
}

static void add_readable(struct tools *t, const char *path)
{
    SCOPED(free_scoped) char *real = realpath(path, NULL);
    if (real)
        add_real(t, real);
    if (real && strcmp(real, path) != 0)
        add_link(t, path);
}

static void add_matches(struct tools *t, const char *folder, const char *pattern)
{
    SCOPED(globfree) glob_t found = expand(folder, pattern);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_readable(t, found.gl_pathv[i]);
}

/* `bin` is a program's folder. ~/.local looks like an installation, but holds the user's data. */
static void add_installation(struct tools *t, const char *bin, const char *mark)
{
    SCOPED(free_scoped) char *real = realpath(bin, NULL), *named = text_format("%s", bin);
    char *prefix = real && !strcmp(basename(real), "bin") ? dirname(real) : NULL;
    if (!prefix || tree_holds(&t->ws->tree, prefix) || !strcmp(basename(prefix), ".local") ||
        (t->home && !strcmp(prefix, t->home)) || !exists(prefix, mark))
        return;
    add_link(t, dirname(named));
    if (exists(prefix, "pkg/tool/*/compile")) /* Go needs all of its own. */
        add_real(t, prefix);
    else if (!is_readable(t, prefix))
        add_matches(t, prefix, installation_parts);
}

/* Adds the installation that each link on the way to a program lies in, if it has `mark`. */
static void add_installations(struct tools *t, const char *program, const char *mark)
{
    SCOPED(buf_free) struct buf at = { 0 };
    char target[PATH_MAX];
    buf_add_text(&at, program);
    for (int hops = 0; hops < MOST_LINKS; hops++) {
        ssize_t n = readlink(buf_text(&at), target, sizeof target);
        SCOPED(free_scoped) char *copy = text_format("%s", buf_text(&at));
        const char *folder = dirname(copy);
        add_installation(t, folder, mark);
        add_link(t, buf_text(&at));
        if (n <= 0)
            return;
        buf_truncate(&at, 0);
        buf_printf(&at, "%s%s%.*s", *target == '/' ? "" : folder, *target == '/' ? "" : "/", (int)n,
                   target);
    }
}

/* A folder of PATH without links, or NULL. pyenv's shims take 100 ms to find what this finds. */
static char *behind_shims(const struct tools *t, const char *folder)
{
    SCOPED(buf_free) struct buf version = { 0 };
    SCOPED(free_scoped) char *copy = text_format("%s", folder);
    const char *root = dirname(copy);
    SCOPED(free_scoped) char *usual = text_format("%s/version", root);
    struct err ignored;
    if (strcmp(strrchr(folder, '/'), "/shims") != 0 || !exists(root, "versions"))
        return realpath(folder, NULL);
    buf_add_text(&version, getenv("PYENV_VERSION"));
    if (!version.n && !workspace_read_raw(t->ws, ".python-version", &version, &ignored))
        (void)!file_read(usual, SMALL_FILE, &version, &ignored);
    int n = (int)strspn(buf_text(&version), "abcdefghijklmnopqrstuvwxyz0123456789._-");
    SCOPED(free_scoped) char *bins = text_format("versions/%.*s{,.*}/bin", n, buf_text(&version));
    SCOPED(globfree) glob_t found = expand(root, bins);
    return n && *version.p != '.' && found.gl_pathc ? realpath(*found.gl_pathv, NULL) : NULL;
}

/* Of the user's PATH, only the folders that are first to have a tool. */
static void add_users_tools(struct tools *t, const char *program)
{
    SCOPED(free_scoped)
    char *folders = text_format("%s:%s", getenv("PATH") ? getenv("PATH") : "", system_path);
    bool has_program = !program || strchr(program, '/');
    for (char *rest = folders, *named; (named = strsep(&rest, ":"));) {
        SCOPED(free_scoped)
        char *folder =
            *named == '/' && !tree_holds(&t->ws->tree, named) ? behind_shims(t, named) : NULL;
        bool is_needed = false;
        if (!folder || tree_holds(&t->ws->tree, folder))
            continue;
        for (size_t i = 0; i <= COUNT(usual_tools); i++) {
            bool *has = i < COUNT(usual_tools) ? &t->has[i] : &has_program;
            SCOPED(free_scoped)
            char *tool = *has ? NULL
                              : text_format("%s/%s", folder,
                                            i < COUNT(usual_tools) ? usual_tools[i] : program);
            if (!tool || access(tool, X_OK) < 0)
                continue;
            add_installations(t, tool, "lib");
            if (!i && !t->python)
                t->python = text_format("%s/..", folder);
            is_needed = *has = true;
        }
        if (is_needed) {
            add_readable(t, folder);
            buf_printf(&t->path, "%s:", folder);
        }
    }
    if (program && *program == '/') {
        add_installations(t, program, "lib");
        add_readable(t, program);
    }
}

/* The project's own links are not trusted: they can lead only to what is plainly a Python. */
static void add_dependencies(struct tools *t)
{
    BUF_EACH (&t->ws->tree.items, const struct item, item) {
        if (item->kind != ITEM_DEPENDENCY)
            continue;
        SCOPED(free_scoped) char *folder = text_format("%s/%s", t->ws->tree.root, item->path);
        SCOPED(free_scoped) char *python = text_format("%s/bin/python", folder);
        bool is_python = access(python, X_OK) == 0;
        if (is_python)
            add_installations(t, python, "lib/python[23]*/os.py");
        if (strchr(item->path, '/'))
            continue;
        if (is_python && !t->python) {
            buf_printf(&t->variables, "VIRTUAL_ENV=%s%c", folder, 0);
            t->python = text_format("%s", folder);
        }
        buf_printf(&t->path, "%s/%s:", folder, is_python ? "bin" : ".bin");
    }
}

static void add_home_parts(struct tools *t)
{
    for (size_t i = 0; t->home && i < COUNT(home_parts); i++) {
        SCOPED(free_scoped) char *folder = text_format("%s/%s", t->home, home_parts[i].folder);
        for (size_t j = 0; j < COUNT(usual_tools); j++) {
            if (!t->has[j] || strcmp(usual_tools[j], home_parts[i].tool) != 0 ||
                access(folder, R_OK) < 0)
                continue;
            add_readable(t, folder);
            buf_printf(&t->variables, "%s=%s/%s%c", home_parts[i].variable, t->home,
                       home_parts[i].value, 0);
        }
    }
}

static struct tools find_tools(const struct workspace *ws, const struct sandbox *sandbox,
                               const char *program)
{
    struct tools t = { ws, getenv("HOME") ? realpath(getenv("HOME"), NULL) : NULL,
                       .state = realpath(sandbox->state, NULL) };
    size_t i, n;
    yyjson_val *path;
    add_matches(&t, "", system_parts);
    yyjson_arr_foreach (sandbox->read_only, i, n, path)
        if (*yyjson_get_str(path) == '/')
            add_readable(&t, yyjson_get_str(path));
    add_dependencies(&t);
    add_users_tools(&t, program);
    add_home_parts(&t);
    return t;
}

/* An editable install names the project's own path, and an ordinary one is a copy of the unedited
 * code. Python must find the edited tree before either. */
static void put_python_path(const struct tools *t, struct node list)
{
    const struct tree *tree = &t->ws->tree;
    SCOPED(globfree)
    glob_t marks = expand(t->python ? t->python : "/usr",
                          "lib/python3*/site-packages/{*.pth,__editable__*.py}");
    for (size_t i = 0; i < marks.gl_pathc; i++) {
        SCOPED(buf_free) struct buf text = { 0 };
        struct stat status;
        bool is_finder = strcmp(strrchr(marks.gl_pathv[i], '.'), ".pth") != 0;
        if (lstat(marks.gl_pathv[i], &status) < 0 || !S_ISREG(status.st_mode) ||
            !file_read(marks.gl_pathv[i], SMALL_FILE, &text, &(struct err){ 0 }))
            continue;
        for (const char *at = buf_text(&text); (at = strstr(at, tree->root)); at++) {
            size_t n = strlen(tree->root);
            SCOPED(free_scoped)
            char *named = must_have(strndup(at, n + strcspn(at + n, "'\"\r\n")));
            const char *folder = is_finder ? dirname(named) : named;
            if (tree_holds(tree, folder))
                put_format(list, NULL, ".%s", folder + n);
        }
    }
    if (tree_find(tree, "src") && !workspace_has(t->ws, "src/__init__.py"))
        put_text(list, NULL, "src");
    put_text(list, NULL, ".");
}

void tools_write(const struct workspace *ws, const struct sandbox *sandbox, const char *program,
                 struct node plan)
{
    SCOPED(tools_free) struct tools t = find_tools(ws, sandbox, program);
    struct node environment = put_listed(plan, "environment", &t.variables);
    put_format(environment, NULL, "PATH=%s%s", buf_text(&t.path), system_path);
    for (size_t i = 0; i < COUNT(fixed_variables); i++)
        put_text(environment, NULL, fixed_variables[i]);
    put_listed(plan, "readable", &t.readable);
    struct node links = put_object(plan, "links");
    for (const char *name = NULL; (name = buf_next_listed(&t.links, name));) {
        SCOPED(free_scoped) char *real = realpath(name, NULL);
        if (real && strcmp(real, name) != 0 && !is_readable(&t, name))
            put_text(links, name, real);
    }
    put_python_path(&t, put_array(plan, "python_path"));
}

bool tools_have_python_package(const struct workspace *ws, const struct sandbox *sandbox,
                               const char *name)
{
    SCOPED(tools_free) struct tools t = find_tools(ws, sandbox, NULL);
    SCOPED(free_scoped)
    char *pattern = text_format("{,local/}lib/python3*/{site,dist}-packages/%s", name);
    return t.python && exists(t.python, pattern);
}
