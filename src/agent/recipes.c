#include "agent/recipes.h"

#include "sandbox/tools.h"
#include "workspace/pattern.h"

enum { MOST_LOOKED_AT = 50 };

/* The first that applies is taken. */
static struct {
    const char *file;
    struct pattern has;
    const char *command;
} by_file[] = {
    { "package.json", { .source = "\"test\"\\s*:\\s*\"(?!echo)" }, "npm test --silent" },
    { "Makefile", { .source = "^(?:[\\w-]+ +)*test(?: +[\\w-]+)* *:(?!=)" }, "make test" },
    { "Makefile", { .source = "^(?:[\\w-]+ +)*check(?: +[\\w-]+)* *:(?!=)" }, "make check" },
    { "makefile", { .source = "^test *:(?!=)" }, "make test" },
    { "GNUmakefile", { .source = "^test *:(?!=)" }, "make test" },
    { "Cargo.toml", { .source = "." }, "cargo test --offline --quiet" },
    { "go.mod", { .source = "." }, "go test ./..." },
};

bool path_is_test(const char *path)
{
    static struct pattern test = {
        .source =
            "(?:\\A|/)(?:(?:tests?|__tests__|specs?)(?:/"
            "|[._-])|conftest\\.py|check\\.py)|[._-](?:tests?|spec)\\.\\w+\\z|Tests?\\.\\w+\\z"
    };
    return pattern_is_in(&test, slice_of(path));
}

static bool file_has(const struct workspace *ws, const char *path, struct pattern *pattern)
{
    SCOPED(buf_free) struct buf text = { 0 };
    return workspace_has(ws, path) && workspace_read_raw(ws, path, &text, &(struct err){ 0 }) &&
           pattern_is_in(pattern, buf_slice(&text));
}

static void put_words(struct node argv, const char *command)
{
    for (size_t n; *command; command += n + (command[n] == ' '))
        put_slice(argv, NULL,
                  (struct slice){ (const uint8_t *)command, n = strcspn(command, " ") });
}

static bool are_neighbours(const char *a, const char *b)
{
    size_t n = (size_t)(basename(a) - a);
    return !strncmp(a, b, n) && !strchr(b + n, '/');
}

/* Discovery looks in one folder, and takes it for no package. Other tests must be named. */
static void put_unittest(const struct workspace *ws, const struct buf *tests, struct node argv)
{
    const char *first = *BUF_ITEMS(tests, const char *);
    int n = (int)(basename(first) - first);
    SCOPED(free_scoped) char *mark = text_format("%.*s__init__.py", n, first);
    bool discovers = !n || !workspace_has(ws, mark);
    BUF_EACH (tests, const char *, path)
        discovers &= are_neighbours(first, *path);
    put_words(argv, discovers ? "python3 -m unittest discover -p *test*.py -s"
                              : "python3 -m unittest --");
    for (size_t i = 0; !discovers && i < BUF_COUNT(tests, char *); i++)
        put_text(argv, NULL, BUF_ITEMS(tests, const char *)[i]);
    if (discovers)
        put_format(argv, NULL, "./%.*s", n, first);
}

/* pytest and unittest both fail, or pass in silence, when they find no test of their own kind. */
static void detect_python(const struct workspace *ws, const struct sandbox *sandbox,
                          const struct buf *tests, struct node argv)
{
    static struct pattern functions = { .source = "^[ \\t]*(?:async )?def test" },
                          classes = { .source = "TestCase\\)" };
    const char *const *paths = BUF_ITEMS(tests, const char *), *with_functions = NULL;
    SCOPED(buf_free) struct buf with_classes = { 0 };
    for (size_t i = 0; i < BUF_COUNT(tests, char *); i++) {
        if (!with_functions && i < MOST_LOOKED_AT && file_has(ws, paths[i], &functions))
            with_functions = paths[i];
        if (i < MOST_LOOKED_AT ? file_has(ws, paths[i], &classes) : with_classes.n > 0)
            BUF_PUSH(&with_classes, paths[i]);
    }
    if (with_functions && (!with_classes.n || tools_have_python_package(ws, sandbox, "pytest"))) {
        put_words(argv, "python3 -m pytest -q --tb=short -p no:cacheprovider");
        if (!strcmp(basename(with_functions), "test.py") ||
            !strcmp(basename(with_functions), "tests.py"))
            put_format(argv, NULL, "./%s", with_functions);
    } else if (with_classes.n) {
        put_unittest(ws, &with_classes, argv);
    } else if (BUF_COUNT(tests, char *) == 1) {
        put_words(argv, "python3");
        put_format(argv, NULL, "./%s", *paths);
    } else {
        put_words(argv, "sh -c");
        put_text(argv, NULL, "for test; do python3 \"$test\" || exit; done");
        put_text(argv, NULL, "sh");
        for (size_t i = 0; i < BUF_COUNT(tests, char *); i++)
            put_format(argv, NULL, "./%s", paths[i]);
    }
}

static void detect(const struct workspace *ws, const struct sandbox *sandbox, struct node argv)
{
    static struct pattern python = { .source = "(?:\\A|/)(?:test\\w*|\\w+_test|check)\\.py\\z" };
    static struct pattern node = { .source = "(?:\\A|[/._-])test(?:[/-].*)?\\.[cm]?js\\z" };
    SCOPED(buf_free) struct buf tests = { 0 };
    bool has_node = false;
    for (size_t i = 0; i < COUNT(by_file); i++) {
        if (file_has(ws, by_file[i].file, &by_file[i].has)) {
            put_words(argv, by_file[i].command);
            return;
        }
    }
    BUF_EACH (&ws->tree.items, const struct item, item) {
        if (item->kind != ITEM_FILE ||
            (!strstr(item->path, "test") && !strstr(item->path, "check")))
            continue;
        if (pattern_is_in(&python, slice_of(item->path)))
            BUF_PUSH(&tests, item->path);
        has_node |= pattern_is_in(&node, slice_of(item->path));
    }
    if (tests.n)
        detect_python(ws, sandbox, &tests, argv);
    else if (has_node)
        put_words(argv, "node --test");
}

void recipes_detect(const struct workspace *ws, const struct sandbox *sandbox, struct node recipes)
{
    SCOPED(node_free) struct node recipe = node_new();
    struct node argv = put_array(recipe, "argv");
    detect(ws, sandbox, argv);
    if (yyjson_mut_arr_size(argv.value))
        put_node(recipes, "test", recipe);
}

void recipe_add_command(yyjson_val *argv, struct buf *out)
{
    size_t i, n;
    yyjson_val *word;
    yyjson_arr_foreach (argv, i, n, word) {
        const char *text = yyjson_get_str(word);
        bool is_plain = *text && !strpbrk(text, " \t\n\"'$*?[]{}~#!;&|<>()\\`");
        buf_printf(out, "%s%s", i ? " " : "", is_plain ? "" : "'");
        for (; *text; text++)
            buf_printf(out, *text == '\'' ? "%c\\''" : "%c", *text);
        buf_add_text(out, is_plain ? "" : "'");
    }
}
