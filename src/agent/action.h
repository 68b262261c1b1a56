/* What a model may propose. */
#pragma once

#include "base/schema.h"

enum { ACTION_FORMAT = 1 };

/* Those before ACTION_COMPLETE are tools, each with a table in the policy. */
enum action_type {
    ACTION_LIST_FILES,
    ACTION_READ_FILE,
    ACTION_SEARCH_TEXT,
    ACTION_SHOW_DIFF,
    ACTION_WRITE_FILE,
    ACTION_REPLACE_TEXT,
    ACTION_DELETE_FILE,
    ACTION_APPLY_PATCH,
    ACTION_RUN_TASK,
    ACTION_COMPLETE,
};
extern const char *const action_names[];

/* Starts as { 0 }. A member that its type lacks is NULL or 0. */
struct action {
    int type;
    int64_t version, start_line, end_line;
    const char *path, *query, *content, *old, *new, *patch, *recipe_name, *summary;
    yyjson_doc *doc; /* owns the texts */
};

/* The start of one in the controller's form, for action_read(). */
struct node action_new(enum action_type type);
/* Both replace `out`. An unknown or missing field is an error. */
MUST bool action_read(struct node object, struct action *out, struct err *e);
MUST bool action_parse(struct slice json, struct action *out, struct err *e);
bool action_edits(const struct action *action);
/* Appends the type and what it is about, on one line. */
void action_add_brief(const struct action *action, struct buf *out);
void action_free(struct action *action);
