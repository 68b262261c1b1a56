/* One job for the agent: start, work, export, end. Only a patch ever leaves it. */
#pragma once

#include "agent/policy.h"
#include "session/completion.h"

enum task_kind { TASK_RUN, TASK_INSPECT };
extern const char *const task_kind_names[];

enum answer { ANSWER_DENY, ANSWER_ONCE, ANSWER_RECIPE };

/* How a task reaches its user. */
struct console {
    /* NULL without a terminal. `facts` are the controller's, never a model's prose. */
    enum answer (*ask)(const char *facts, bool offers_grant);
    /* Each event, as it is recorded. May be NULL. */
    void (*show)(yyjson_val *event);
};

struct grant_of_use {
    struct uuid id;
    struct hash binding;           /* of the task, the recipe's name and words, and the policy */
    int64_t uses_left, expires_at; /* by monotonic_us(); INT64_MAX for a flag's */
};

/* How a generation did in the checks. */
struct standing {
    size_t generation;
    bool is_known, passed, fell_silent;
    int64_t passes;     /* tests, where the output says */
    struct buf failure; /* what a model is told */
};

struct check {
    char *recipe;
    size_t generation;
    struct run run; /* without its output */
};

/* Set the first members, leave the rest as { 0 }, and call task_free() whatever happens. */
struct task {
    struct vault *vault;
    struct console console;
    struct policy policy;
    int kind;
    struct buf text, output,
        model_name;      /* what to do, where the patch goes, and as given to --model */
    struct buf approved; /* a list of recipes' names */

    struct uuid id;
    struct hash key;
    struct object object; /* not open for a dry run or a lone recipe */
    struct node facts, events;
    struct workspace ws;
    struct session *session;
    struct remote remote;
    int wake, timer; /* the first is readable at a signal, or when time is up */

    int64_t turns, tool_calls;
    struct hash last_action;
    int64_t repeats;
    struct buf last_call; /* a struct hash for each of its messages */
    struct buf generation_hashes;
    struct buf grants, checks;
    bool was_refused_checks;
    bool began_failing;       /* the original failed its checks */
    int64_t longest_check_ms; /* of those that finished; 0 for none */
    struct standing first, latest, best;

    struct buf files_read; /* a list of paths */
    struct buf summary;
    bool is_complete;
    const char *limit; /* the policy's key that stopped it, or NULL */
    const char *outcome;
};

/* Opens the project, unless that is NULL, with no model and nothing stored: enough for a lone
 * recipe. */
MUST bool task_open(struct task *t, const char *workspace, struct err *e);
/* Stores a new task. */
MUST bool task_create(struct task *t, const struct model *model, struct retention retention,
                      struct err *e);
/* Sets what its row in a listing will say. `model_id` may be NULL. */
void task_describe(struct task *t, const char *model_id, const char *outcome);
/* `model` is borrowed until task_end(). If `session` is set, it must be ended even after a failure.
 */
MUST bool task_start_model(struct task *t, const struct model *model, bool in_arguments,
                           struct err *e);
/* Works until it is done or a limit is reached, which is no failure. */
MUST bool task_work(struct task *t, struct err *e);
/* Exports the patch, if there is an output, sets `outcome`, and fills `result`, which holds
 * content. */
MUST bool task_conclude(struct task *t, struct buf *patch, struct node result, struct err *e);
/* Wipes all content, and then is as session_end(). */
MUST bool task_end(struct task *t, const struct err *failure, yyjson_doc **report, struct err *e);
void task_free(struct task *t);

/* Whether there is nothing more to do, or no more may be done. */
bool task_is_over(struct task *t);
/* Whether this action, just proposed, is past a limit. */
bool task_is_spent(struct task *t, const struct action *action);
bool task_is_scripted(const struct task *t);
/* One recorded model call. */
MUST bool task_ask(struct task *t, const struct completion *plan, struct completed *out,
                   struct err *e);
