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
static const char *const system_parts[] = {
    "/{usr,bin,sbin,lib,lib32,lib64,nix/store}",
    "/etc/{alternatives,ld.so.cache,passwd,group,hosts,localtime,ssl/certs,ssl/"
    "openssl.cnf,python3*,java-*}",
};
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
    struct buf readable, variables, pythons; /* lists of texts; the last has prefixes */
    struct buf path;
    bool has[COUNT(usual_tools)];
};

static void tools_free(struct tools *t)
{
    free(t->home), free(t->state);
    buf_free(&t->readable), buf_free(&t->variables), buf_free(&t->pythons), buf_free(&t->path);
}

static PRINTF(1, 2) glob_t expand(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED(free_scoped) char *pattern = text_format_list(format, args);
    va_end(args);
    glob_t found = { 0 };
    glob(pattern, GLOB_BRACE, NULL, &found);
    return found;
}

static bool exists(const char *folder, const char *pattern)
{
    SCOPED(globfree) glob_t found = expand("%s/%s", folder, pattern);
    return found.gl_pathc;
}

/* A folder that holds the project, the home or the state is granted by its other parts. */
static void add_readable(struct tools *t, const char *path)
{
    SCOPED(free_scoped) char *real = realpath(path, NULL);
    const char *const closed[] = { t->ws->tree.root, t->state, t->home };
    bool holds_one = false;
    for (const char *known = NULL; (known = buf_next_listed(&t->readable, known));)
        if (path_is_within(path, known))
            return;
    if (!real || tree_holds(&t->ws->tree, real) || (t->state && path_is_within(real, t->state)) ||
        (t->home && !strcmp(real, t->home)))
        return;
    for (size_t i = 0; i < COUNT(closed); i++)
        holds_one |= closed[i] && path_is_within(closed[i], real);
    if (!holds_one) {
        buf_add_listed(&t->readable, path);
        return;
    }
    SCOPED(folder_close) DIR *folder = strcmp(real, path) ? NULL : opendir(path);
    for (const char *name; folder && (name = folder_next(folder));) {
        SCOPED(free_scoped) char *part = text_format("%s/%s", path, name);
        add_readable(t, part);
    }
}

/* Adds the installation that each link on the way to a program lies in, if it has `mark`. ~/.local
 * looks like one, but holds the user's data. */
static void add_installations(struct tools *t, const char *program, const char *mark)
{
    SCOPED(buf_free) struct buf at = { 0 };
    char target[PATH_MAX];
    buf_add_text(&at, program);
    for (int hops = 0; hops < MOST_LINKS; hops++) {
        ssize_t n = readlink(buf_text(&at), target, sizeof target);
        SCOPED(free_scoped) char *folder = text_format("%s", dirname((char *)at.p));
        SCOPED(free_scoped) char *parent = text_format("%s/..", folder);
        SCOPED(free_scoped) char *prefix = realpath(parent, NULL);
        if (prefix && prefix[1] && !strcmp(basename(folder), "bin") &&
            strcmp(basename(prefix), ".local") != 0 && exists(prefix, mark)) {
            add_readable(t, prefix);
            if (!strstr(folder, "/..")) /* It may be named through a link. */
                add_readable(t, dirname((char *)at.p));
        }
        if (n <= 0)
            return;
        buf_truncate(&at, 0);
        buf_printf(&at, "%s%s%.*s", *target == '/' ? "" : folder, *target == '/' ? "" : "/", (int)n,
                   target);
    }
}

/* pyenv's shims take 100 ms to find what this finds. */
static char *behind_shims(const struct tools *t, const char *folder)
{
    SCOPED(buf_free) struct buf version = { 0 };
    SCOPED(free_scoped) char *copy = text_format("%s", folder);
    const char *root = dirname(copy);
    SCOPED(free_scoped) char *usual = text_format("%s/version", root);
    struct err ignored;
    if (strcmp(strrchr(folder, '/'), "/shims") != 0 || !exists(root, "versions"))
        return text_format("%s", folder);
    buf_add_text(&version, getenv("PYENV_VERSION"));
    if (!version.n && !workspace_read_raw(t->ws, ".python-version", &version, &ignored))
        (void)!file_read(usual, SMALL_FILE, &version, &ignored);
    int n = (int)strspn(buf_text(&version), "abcdefghijklmnopqrstuvwxyz0123456789._-");
    SCOPED(globfree)
    glob_t found = expand("%s/versions/%.*s{,.*}/bin", root, n, buf_text(&version));
    return text_format("%s", n && *version.p != '.' && found.gl_pathc ? found.gl_pathv[0]
                                                                      : "/nonexistent");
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
        for (size_t i = 0; folder && i <= COUNT(usual_tools); i++) {
            bool *has = i < COUNT(usual_tools) ? &t->has[i] : &has_program;
            SCOPED(free_scoped)
            char *tool = *has ? NULL
                              : text_format("%s/%s", folder,
                                            i < COUNT(usual_tools) ? usual_tools[i] : program);
            if (!tool || access(tool, X_OK) < 0)
                continue;
            add_installations(t, tool, "lib");
            if (!i)
                buf_printf(&t->pythons, "%s/..%c", folder, 0);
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
        if (is_python && !t->pythons.n)
            buf_printf(&t->variables, "VIRTUAL_ENV=%s%c", folder, 0);
        if (is_python)
            buf_add_listed(&t->pythons, folder);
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
    for (i = 0; i < COUNT(system_parts); i++) {
        SCOPED(globfree) glob_t found = expand("%s", system_parts[i]);
        for (size_t j = 0; j < found.gl_pathc; j++)
            add_readable(&t, found.gl_pathv[j]);
    }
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
    glob_t marks =
        expand("%s/lib/python3*/site-packages/{*.pth,__editable__*.py}", buf_text(&t->pythons));
    for (size_t i = 0; i < marks.gl_pathc; i++) {
        SCOPED(buf_free) struct buf text = { 0 };
        struct stat status;
        bool is_finder = strcmp(strrchr(marks.gl_pathv[i], '.'), ".pth") != 0;
        if (lstat(marks.gl_pathv[i], &status) < 0 || !S_ISREG(status.st_mode) ||
            !file_read(marks.gl_pathv[i], SMALL_FILE, &text, &(struct err){ 0 }))
            continue;
        for (const char *at = buf_text(&text); (at = strstr(at, tree->root)); at++) {
            SCOPED(free_scoped) char *named = must_have(strndup(at, strcspn(at, "'\"\r\n")));
            const char *folder = is_finder ? dirname(named) : named;
            if (tree_holds(tree, folder))
                put_format(list, NULL, ".%s", folder + strlen(tree->root));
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
    put_python_path(&t, put_array(plan, "python_path"));
}

bool tools_have_python_package(const struct workspace *ws, const struct sandbox *sandbox,
                               const char *name)
{
    SCOPED(tools_free) struct tools t = find_tools(ws, sandbox, NULL);
    SCOPED(free_scoped)
    char *pattern = text_format("{,local/}lib/python3*/{site,dist}-packages/%s", name);
    return t.pythons.n && exists(buf_text(&t.pythons), pattern);
}
