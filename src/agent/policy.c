#include "agent/policy.h"

#include <libgen.h>
#include <unistd.h>

#include "agent/recipes.h"
#include "base/file.h"
#include "config/toml.h"
#include "session/remote.h"

enum { POLICY_FORMAT = 1, POLICY_LIMIT = 1 << 20 };
static const char name_letters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

const char *const decision_names[] = { "deny", "ask", "allow", NULL };

#define READING(bytes, results)                                                                    \
    {                                                                                              \
        DECISION_ALLOW, (bytes), .max_results = (results)                                          \
    }
#define EDITING                                                                                    \
    {                                                                                              \
        DECISION_ALLOW, 1 << 20, .ask_above_files = 20, .ask_on_delete = true                      \
    }

static const struct policy defaults = {
    .model = { .request_timeout_seconds = 600, .max_response_bytes = 4 << 20 },
    .task = { 40, 100, 3, 3, 1800 },
    .workspace = { 500000, 8LL << 30, .respect_gitignore = true },
    .max_generations = 200,
    .tools = { READING(16384, 400),
               READING(32768, 0),
               READING(16384, 100),
               READING(32768, 0),
               EDITING,
               EDITING,
               EDITING,
               EDITING,
               { DECISION_ASK, 8192, .grant_max_uses = 3, .grant_ttl_seconds = 600 } },
    .sandbox.caps = { 4LL << 30, 512, 300, 4 << 20, 1 << 30, .cpus = 4 },
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a member's path takes none. */
#define KEY(table, member, kind)                                                                   \
    .name = #member, .type = (kind), .offset = offsetof(struct policy, table.member)
/* NOLINTEND(bugprone-macro-parentheses) */
#define COUNTED .min = 1, .max = INT32_MAX
static const struct field model_fields[] = {
    { KEY(model, provider, FIELD_CHOICE), .choices = provider_names },
    { KEY(model, name, FIELD_TEXT) },
    { KEY(model, endpoint, FIELD_TEXT) },
    { KEY(model, request_timeout_seconds, FIELD_INT), .min = 1, .max = 86400 },
    { KEY(model, max_response_bytes, FIELD_INT), COUNTED },
    { 0 },
};
static const struct field task_fields[] = {
    { KEY(task, max_turns, FIELD_INT), COUNTED },
    { KEY(task, max_tool_calls, FIELD_INT), COUNTED },
    { KEY(task, max_repeated_actions, FIELD_INT), COUNTED },
    { KEY(task, max_model_failures, FIELD_INT), COUNTED },
    { KEY(task, max_duration_seconds, FIELD_INT), COUNTED },
    { 0 },
};
static const struct field workspace_fields[] = {
    { KEY(workspace, max_bytes, FIELD_INT), .min = 1, .max = 1LL << 50 },
    { KEY(workspace, max_files, FIELD_INT), COUNTED },
    { FIELD(struct policy, max_generations, FIELD_INT), COUNTED },
    { KEY(workspace, respect_gitignore, FIELD_BOOL) },
    { KEY(workspace, exclude, FIELD_ARRAY) },
    { 0 },
};
static const struct field sandbox_fields[] = {
    { KEY(sandbox, caps, FIELD_GROUP), .group = caps_fields },
    { KEY(sandbox, read_only, FIELD_ARRAY) },
    { 0 },
};
static const struct {
    const char *name;
    const struct field *fields;
} plain_tables[] = { { "model", model_fields },
                     { "task", task_fields },
                     { "workspace", workspace_fields },
                     { "sandbox", sandbox_fields } };

#define RULE(member, kind) FIELD(struct tool_rule, member, kind)
static const struct field showing_fields[] = { { RULE(decision, FIELD_CHOICE),
                                                 .choices = decision_names },
                                               { RULE(max_bytes, FIELD_INT), COUNTED },
                                               { 0 } };
#define ANY_TOOL                                                                                   \
    {                                                                                              \
        "any", FIELD_GROUP, .group = showing_fields                                                \
    }
static const struct field finding_fields[] = { ANY_TOOL,
                                               { RULE(max_results, FIELD_INT), COUNTED },
                                               { 0 } };
static const struct field editing_fields[] = { ANY_TOOL,
                                               { RULE(ask_on_delete, FIELD_BOOL) },
                                               { RULE(ask_above_files, FIELD_INT),
                                                 .max = INT32_MAX },
                                               { 0 } };
static const struct field running_fields[] = { ANY_TOOL,
                                               { RULE(allowed_recipes, FIELD_ARRAY) },
                                               { RULE(grant_max_uses, FIELD_INT), COUNTED },
                                               { RULE(grant_ttl_seconds, FIELD_INT), COUNTED },
                                               { 0 } };
static const struct field *const tool_fields[] = { finding_fields, showing_fields, finding_fields,
                                                   showing_fields, editing_fields, editing_fields,
                                                   editing_fields, editing_fields, running_fields };

static bool check_texts(yyjson_val *list, const char *what, struct err *e)
{
    size_t i, n;
    yyjson_val *text;
    yyjson_arr_foreach (list, i, n, text)
        if (!yyjson_is_str(text) || strlen(yyjson_get_str(text)) != yyjson_get_len(text))
            return fail_setup(e, "%s must be a list of texts", what);
    return true;
}

/* A policy that limits apply_patch limits the other ways to edit too, unless it says otherwise. */
static bool read_tools(struct policy *p, yyjson_val *tools, struct err *e)
{
    struct field names[ACTION_COMPLETE + 1] = { 0 };
    yyjson_val *tables[ACTION_COMPLETE] = { 0 };
    for (size_t i = 0; i < ACTION_COMPLETE; i++)
        names[i] = (struct field){ action_names[i], FIELD_OBJECT, .offset = i * sizeof *tables };
    if (tools && !schema_read(names, tools, tables, e))
        return fail_within(e, "[tools]");
    for (size_t i = ACTION_COMPLETE; i--;) {
        if (i >= ACTION_WRITE_FILE && i < ACTION_APPLY_PATCH)
            p->tools[i] = p->tools[ACTION_APPLY_PATCH];
        if (tables[i] && !schema_read(tool_fields[i], tables[i], &p->tools[i], e))
            return fail_within(e, "[tools.%s]", action_names[i]);
    }
    if (p->tools[ACTION_RUN_TASK].decision == DECISION_ALLOW)
        return fail_setup(
            e, "[tools.run_task]: a recipe always needs approval, so decision must be ask or deny");
    return check_texts(p->tools[ACTION_RUN_TASK].allowed_recipes, "tools.run_task.allowed_recipes",
                       e);
}

static bool check_recipes(yyjson_val *recipes, struct err *e)
{
    static const struct field fields[] = { { "argv", FIELD_ARRAY, .required = true }, { 0 } };
    size_t i, n;
    yyjson_val *name, *recipe, *argv;
    yyjson_obj_foreach (recipes, i, n, name, recipe) {
        if (!yyjson_get_len(name) ||
            strspn(yyjson_get_str(name), name_letters) != yyjson_get_len(name))
            return fail_setup(e, "a recipe's name may have only letters, digits, _ and -");
        if (!schema_read(fields, recipe, &argv, e) || !check_texts(argv, "argv", e) ||
            !(yyjson_get_len(yyjson_arr_get_first(argv)) ||
              fail_setup(e, "argv must name a program")))
            return fail_within(e, "[recipes.%.80s]", yyjson_get_str(name));
    }
    return true;
}

static bool read_tables(struct policy *p, struct err *e)
{
    struct top {
        int64_t version;
        yyjson_val *tools, *recipes, *other;
    } top = { 0 };
    struct field fields[COUNT(plain_tables) + 4] = {
        { FIELD(struct top, version, FIELD_INT), .required = true, .min = POLICY_FORMAT,
          .max = POLICY_FORMAT },
        { FIELD(struct top, tools, FIELD_OBJECT) },
        { FIELD(struct top, recipes, FIELD_OBJECT) },
    };
    yyjson_val *root = yyjson_doc_get_root(p->doc);
    for (size_t i = 0; i < COUNT(plain_tables); i++)
        fields[3 + i] = (struct field){ plain_tables[i].name, FIELD_OBJECT,
                                        .offset = offsetof(struct top, other) };
    TRY(schema_read(fields, root, &top, e));
    for (size_t i = 0; i < COUNT(plain_tables); i++) {
        yyjson_val *table = yyjson_obj_get(root, plain_tables[i].name);
        if (table && !schema_read(plain_tables[i].fields, table, p, e))
            return fail_within(e, "[%s]", plain_tables[i].name);
    }
    p->recipes = top.recipes;
    p->workspace.dependencies = p->sandbox.read_only;
    return read_tools(p, top.tools, e) && check_recipes(p->recipes, e) &&
           check_texts(p->workspace.exclude, "workspace.exclude", e) &&
           check_texts(p->sandbox.read_only, "sandbox.read_only", e);
}

char *policy_usual_path(const struct config *config)
{
    const char *slash = strrchr(config->path, '/');
    return text_format("%.*spolicy.toml", slash ? (int)(slash - config->path) + 1 : 0,
                       config->path);
}

struct policy policy_defaults(const struct config *config)
{
    struct policy policy = defaults;
    policy.workspace.state = policy.sandbox.state = config->state;
    return policy;
}

bool policy_load(const struct config *config, const char *path, struct policy *out, struct err *e)
{
    SCOPED(free_scoped) char *usual = policy_usual_path(config);
    SCOPED(buf_free) struct buf text = { 0 };
    *out = policy_defaults(config);
    if (!path && access(usual, F_OK) < 0 && errno == ENOENT)
        return true;
    path = path ? path : usual;
    TRY(file_read(path, POLICY_LIMIT, &text, e) || fail_as_setup(e));
    out->given = text_format("%s", path);
    out->path = realpath(path, NULL);
    out->path = out->path ? out->path : text_format("%s", path); /* A pipe has none. */
    out->hash = hash_of(buf_slice(&text));
    return (toml_parse(buf_slice(&text), &out->doc, e) && read_tables(out, e)) ||
           fail_within(e, "%s", path);
}

/* Whoever can change such a link chooses the file. */
static bool follows_link_in(const struct tree *tree, const char *path)
{
    for (size_t at = 0; path[at];) {
        at += 1 + strcspn(path + at + 1, "/");
        SCOPED(free_scoped) char *part = text_format("%.*s", (int)at, path), *folder = NULL;
        struct stat status;
        if (lstat(part, &status) == 0 && S_ISLNK(status.st_mode) &&
            (folder = realpath(dirname(part), NULL)) && tree_holds(tree, folder))
            return true;
    }
    return false;
}

bool policy_meet(struct policy *p, const struct workspace *ws, struct err *e)
{
    if (p->path && (tree_holds(&ws->tree, p->path) || follows_link_in(&ws->tree, p->given)))
        return fail_setup(
            e,
            "the policy %s lies inside the project, whose files are not trusted; keep it elsewhere",
            p->given);
    if (p->recipes)
        return true;
    SCOPED(node_free) struct node found = node_new();
    recipes_detect(ws, &p->sandbox, put_object(found, "recipes"));
    put_text(put_array(found, "allowed"), NULL, "test");
    p->detected = node_freeze(found);
    p->recipes = yyjson_obj_get(yyjson_doc_get_root(p->detected), "recipes");
    if (!p->path)
        p->tools[ACTION_RUN_TASK].allowed_recipes =
            yyjson_obj_get(yyjson_doc_get_root(p->detected), "allowed");
    return true;
}

bool policy_recipe(const struct policy *p, const char *name, yyjson_val **argv, struct err *e)
{
    const struct tool_rule *rule = &p->tools[ACTION_RUN_TASK];
    size_t i, n;
    yyjson_val *allowed;
    *argv = yyjson_obj_get(yyjson_obj_get(p->recipes, name), "argv");
    if (!*argv)
        return fail_setup(e, "there is no such recipe%s",
                          p->detected && !strcmp(name, "test")
                              ? ": no test command was found in the project; see 'tacet agent init'"
                              : " in the policy");
    yyjson_arr_foreach (rule->allowed_recipes, i, n, allowed)
        if (yyjson_equals_str(allowed, name))
            return rule->decision != DECISION_DENY || fail_setup(e, "the policy denies run_task");
    return fail_setup(e, "that recipe is not in tools.run_task.allowed_recipes");
}

void policy_add_recipe_names(const struct policy *p, struct buf *names)
{
    size_t i, n;
    yyjson_val *name, *recipe;
    yyjson_obj_foreach (p->recipes, i, n, name, recipe)
        if (policy_recipe(p, yyjson_get_str(name), &recipe, &(struct err){ 0 }))
            buf_add_listed(names, yyjson_get_str(name));
}

/* JSON's texts, numbers and lists are TOML's too. */
static void add_table(const char *lead, const char *name, const char *part, struct node keys,
                      struct buf *out)
{
    size_t i, n;
    yyjson_mut_val *key, *value;
    buf_printf(out, "\n%s[%s%s%s]\n", lead, name, *part ? "." : "", part);
    yyjson_mut_obj_foreach (keys.value, i, n, key, value) {
        buf_printf(out, "%s%s = ", lead, yyjson_mut_get_str(key));
        node_write((struct node){ keys.doc, value }, false, out);
        buf_add_text(out, "\n");
    }
    node_free(&keys);
}

static struct node keys_of(const struct field *fields, const void *source)
{
    struct node keys = node_new();
    schema_write(fields, source, keys);
    return keys;
}

void policy_add_toml(const struct policy *p, bool only_proposes, struct buf *out)
{
    size_t i, n;
    yyjson_val *name, *recipe;
    buf_printf(out,
               "# What tacet's agent may do. Keep this file outside every project.\nversion = %d\n",
               POLICY_FORMAT);
    buf_add_text(out, only_proposes ? "\n# While no recipe is set here, each project's usual test "
                                      "command is the recipe 'test'.\n"
                                    : "");
    yyjson_obj_foreach (p->recipes, i, n, name, recipe)
        add_table(only_proposes ? "# " : "", "recipes", yyjson_get_str(name), node_copy_of(recipe),
                  out);
    for (i = ACTION_COMPLETE; i--;)
        add_table("", "tools", action_names[i], keys_of(tool_fields[i], &p->tools[i]), out);
    for (i = 0; i < COUNT(plain_tables); i++)
        add_table("", plain_tables[i].name, "", keys_of(plain_tables[i].fields, p), out);
}

void policy_free(struct policy *p)
{
    free(p->path);
    free(p->given);
    json_free(&p->doc);
    json_free(&p->detected);
    *p = (struct policy){ 0 };
}
