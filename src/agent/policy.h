/* What a task may do. It comes from the user, and never from the project or the model. */
#pragma once

#include "agent/action.h"
#include "config/config.h"
#include "ledger/hash.h"
#include "sandbox/sandbox.h"

enum decision { DECISION_DENY, DECISION_ASK, DECISION_ALLOW };
extern const char *const decision_names[];

struct tool_rule {
    int decision;
    int64_t max_bytes;   /* of what it shows, or of an edit */
    int64_t max_results; /* files listed, or lines found */
    int64_t ask_above_files;
    bool ask_on_delete;
    yyjson_val *allowed_recipes;
    int64_t grant_max_uses, grant_ttl_seconds;
};

struct policy {
    char *path;  /* absolute; NULL when the defaults apply */
    char *given; /* the same, with its links */
    struct hash hash;
    struct {
        int provider;
        const char *name, *endpoint;
        int64_t request_timeout_seconds, max_response_bytes;
    } model;
    struct {
        int64_t max_turns, max_tool_calls, max_repeated_actions, max_model_failures,
            max_duration_seconds;
    } task;
    struct tree_plan workspace;
    int64_t max_generations;
    struct tool_rule tools[ACTION_COMPLETE];
    struct sandbox sandbox;
    yyjson_val *recipes;
    yyjson_doc *doc, *detected; /* own the rest */
};

struct policy policy_defaults(const struct config *config);
/* `path` is NULL for the usual file, which may be missing. Call policy_free() after a failure too.
 */
MUST bool policy_load(const struct config *config, const char *path, struct policy *out,
                      struct err *e);
/* Fails if the policy lies in the project. If it names no recipes, the project's own become its. */
MUST bool policy_meet(struct policy *policy, const struct workspace *ws, struct err *e);
/* The argv of a recipe that is defined and allowed. */
MUST bool policy_recipe(const struct policy *policy, const char *name, yyjson_val **argv,
                        struct err *e);
/* Appends the names of those, as a list of texts. */
void policy_add_recipe_names(const struct policy *policy, struct buf *names);
/* Appends the file that says the same. With `only_proposes` its recipes are comments. */
void policy_add_toml(const struct policy *policy, bool only_proposes, struct buf *out);
/* For the caller to free. */
char *policy_usual_path(const struct config *config);
void policy_free(struct policy *policy);
