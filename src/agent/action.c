#include "agent/action.h"

const char *const action_names[] = { "list_files", "read_file",    "search_text", "show_diff",
                                     "write_file", "replace_text", "delete_file", "apply_patch",
                                     "run_task",   "complete",     NULL };

#define TEXT(member, is_required)                                                                  \
    {                                                                                              \
        FIELD(struct action, member, FIELD_TEXT), .required = (is_required)                        \
    }
#define LINE(member)                                                                               \
    {                                                                                              \
        FIELD(struct action, member, FIELD_INT), .min = 1, .max = INT32_MAX                        \
    }

static const struct field common_fields[] = {
    { FIELD(struct action, type, FIELD_CHOICE), .required = true, .choices = action_names },
    { FIELD(struct action, version, FIELD_INT), .min = ACTION_FORMAT, .max = ACTION_FORMAT },
    { 0 },
};

static const struct field own_fields[][4] = {
    [ACTION_LIST_FILES] = { TEXT(path, false) },
    [ACTION_READ_FILE] = { TEXT(path, true), LINE(start_line), LINE(end_line) },
    [ACTION_SEARCH_TEXT] = { TEXT(query, true), TEXT(path, false) },
    [ACTION_WRITE_FILE] = { TEXT(path, true), TEXT(content, true) },
    [ACTION_REPLACE_TEXT] = { TEXT(path, true), TEXT(old, true), TEXT(new, true) },
    [ACTION_DELETE_FILE] = { TEXT(path, true) },
    [ACTION_APPLY_PATCH] = { TEXT(patch, true) },
    [ACTION_RUN_TASK] = { TEXT(recipe_name, true) },
    [ACTION_COMPLETE] = { TEXT(summary, false) },
};

struct node action_new(enum action_type type)
{
    struct node object = node_new();
    put_text(object, "type", action_names[type]);
    return object;
}

static bool read_fields(struct action *action, struct err *e)
{
    yyjson_val *root = yyjson_doc_get_root(action->doc), *key, *value;
    size_t i, n;
    if (!yyjson_is_obj(root))
        return fail(e, "an action must be a JSON object");
    TRY(schema_set(common_fields, "type", json_text(root, "type"), "type", action, e));
    const struct field fields[] = { { "common", FIELD_GROUP, .group = common_fields },
                                    { "own", FIELD_GROUP, .group = own_fields[action->type] },
                                    { 0 } };
    if (!schema_read(fields, root, action, e))
        return fail_within(e, "%s", action_names[action->type]);
    yyjson_obj_foreach (root, i, n, key, value)
        if (yyjson_obj_get(root, yyjson_get_str(key)) != value)
            return fail(e, "%.80s is given twice", yyjson_get_str(key));
    return true;
}

bool action_read(struct node object, struct action *out, struct err *e)
{
    action_free(out);
    out->doc = node_freeze(object);
    return read_fields(out, e);
}

bool action_parse(struct slice json, struct action *out, struct err *e)
{
    action_free(out);
    return json_parse(json, "the action", &out->doc, e) && read_fields(out, e);
}

bool action_edits(const struct action *action)
{
    return action->type >= ACTION_WRITE_FILE && action->type <= ACTION_APPLY_PATCH;
}

void action_add_brief(const struct action *a, struct buf *out)
{
    const char *subject = a->query ? a->query : a->path ? a->path : a->recipe_name;
    buf_printf(out, "%s%s%.*s", action_names[a->type], subject ? " " : "",
               subject ? (int)strcspn(subject, "\n") : 0, subject ? subject : "");
}

void action_free(struct action *action)
{
    json_free(&action->doc);
    *action = (struct action){ 0 };
}
