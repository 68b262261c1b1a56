#include "agent/controller.h"

#include "agent/approval.h"
#include "agent/checks.h"
#include "agent/generations.h"
#include "agent/journal.h"
#include "agent/reading.h"
#include "workspace/draft.h"

enum { MOST_FILES_NAMED = 30 };

struct step {
    struct task *task;
    const struct action *action;
    enum proposer by;
    struct draft draft;
    struct buf path;
    enum decision decision;
    const char *reason; /* a word for the ledger */
    struct err why;     /* for people and the model; may name a path */
};

static void step_free(struct step *s)
{
    draft_free(&s->draft);
    buf_free(&s->path);
}

bool controller_allows(const struct task *t, enum action_type type)
{
    return t->policy.tools[type].decision == DECISION_ALLOW;
}

static bool record_proposal(struct step *s, struct err *e)
{
    SCOPED(event_free) struct event event = event_new("action");
    SCOPED(node_free) struct node copy = node_copy_of(yyjson_doc_get_root(s->action->doc));
    SCOPED(buf_free) struct buf json = { 0 }, brief = { 0 };
    struct task *t = s->task;
    node_write(copy, false, &json);
    action_add_brief(s->action, &brief);
    put_text(event.facts, "tool", action_names[s->action->type]);
    put_text(event.facts, "by", s->by == BY_CONTROLLER ? "controller" : "model");
    event_put_private(t, &event, "action", buf_slice(&json));
    if (s->action->path)
        event_put_private(t, &event, "path", slice_of(s->action->path));
    if (s->action->summary)
        event_put_private(t, &event, "summary", slice_of(s->action->summary));
    if (s->by != BY_CONTROLLER) {
        struct hash hash = hash_keyed(t->key, buf_slice(&json));
        t->repeats = hash_equal(hash, t->last_action) ? t->repeats + 1 : 1;
        t->last_action = hash;
        t->tool_calls += s->action->type != ACTION_COMPLETE;
    }
    return journal_add(t, &event, e, "%s: %s",
                       s->by == BY_CONTROLLER ? "For the model" : "Proposed", buf_text(&brief));
}

static bool make_draft(struct step *s)
{
    const struct action *a = s->action;
    struct draft *d = &s->draft;
    struct slice path = slice_of(a->path);
    return (a->type == ACTION_WRITE_FILE ? draft_write(d, path, slice_of(a->content), &s->why)
            : a->type == ACTION_REPLACE_TEXT
                ? draft_replace(d, path, slice_of(a->old), slice_of(a->new), &s->why)
            : a->type == ACTION_DELETE_FILE ? draft_delete(d, path, &s->why)
                                            : draft_apply(d, slice_of(a->patch), &s->why)) &&
           draft_finish(d, &s->why);
}

static bool deny(struct step *s, const char *reason)
{
    s->decision = DECISION_DENY;
    s->reason = reason;
    return false;
}

static void ask_because(struct step *s, const char *reason)
{
    s->decision = DECISION_ASK;
    s->reason = reason;
}

/* An edit is judged by what it would do, so it is drafted first. */
static bool decide_edit(struct step *s, const struct tool_rule *rule)
{
    const struct action *a = s->action;
    const struct policy *policy = &s->task->policy;
    if (slice_of(a->content).n + slice_of(a->new).n + slice_of(a->patch).n >
        (size_t)rule->max_bytes)
        return fail(&s->why, "the edit is larger than tools.%s.max_bytes", action_names[a->type]),
               deny(s, "too_large");
    TRY(make_draft(s) || deny(s, "invalid_edit"));
    if (BUF_COUNT(&s->draft.changes, struct change *) > (size_t)rule->ask_above_files)
        ask_because(s, "many_files");
    BUF_EACH (&s->draft.changes, struct change *, change) {
        if ((*change)->now.exists)
            continue;
        if (policy->tools[ACTION_DELETE_FILE].decision == DECISION_DENY)
            return fail(&s->why, "the policy denies delete_file"), deny(s, "policy");
        if (rule->ask_on_delete || policy->tools[ACTION_DELETE_FILE].decision == DECISION_ASK)
            ask_because(s, "deletes");
    }
    return true;
}

/* False for a denial. */
static bool decide(struct step *s)
{
    struct task *t = s->task;
    const struct action *a = s->action;
    s->decision = DECISION_ALLOW;
    s->reason = "policy";
    if (a->type == ACTION_COMPLETE)
        return true;
    const struct tool_rule *rule = &t->policy.tools[a->type];
    s->decision = (enum decision)rule->decision;
    if (s->by != BY_CONTROLLER && task_is_spent(t, a))
        return fail(&s->why, "the task has reached %s", t->limit), deny(s, "limit");
    if (t->kind == TASK_INSPECT && a->type > ACTION_SHOW_DIFF)
        return fail(&s->why, "this task is read-only"), deny(s, "read_only");
    if (s->decision == DECISION_DENY)
        return fail(&s->why, "the policy denies %s", action_names[a->type]), deny(s, "policy");
    if (a->type == ACTION_RUN_TASK)
        return policy_recipe(&t->policy, a->recipe_name, &(yyjson_val *){ NULL }, &s->why) ||
               deny(s, "recipe");
    TRY(!a->path || workspace_path(&t->ws, slice_of(a->path), &s->path, &s->why) ||
        deny(s, "path"));
    return !action_edits(a) || decide_edit(s, rule);
}

static bool record_decision(struct step *s, struct err *e)
{
    SCOPED(event_free) struct event event = event_new("decision");
    put_text(event.facts, "tool", action_names[s->action->type]);
    put_text(event.facts, "decision", decision_names[s->decision]);
    put_text(event.facts, "reason", s->reason);
    return s->decision == DECISION_DENY
               ? journal_add(s->task, &event, e, "Denied: %s", s->why.text)
               : journal_add(s->task, &event, e,
                             s->decision == DECISION_ASK ? "It needs approval" : "Allowed");
}

static bool ask_user(struct step *s, bool *approved, struct err *e)
{
    SCOPED(buf_free) struct buf facts = { 0 };
    size_t count = BUF_COUNT(&s->draft.changes, struct change *);
    if (s->action->type == ACTION_RUN_TASK)
        return approval_for_recipe(s->task, s->action->recipe_name, approved, e);
    buf_printf(&facts, "Allow %s in the workspace? The project itself does not change.",
               action_names[s->action->type]);
    if (!count)
        buf_printf(&facts, "\n  in       %s", s->path.n ? buf_text(&s->path) : ".");
    for (size_t i = 0, named = 0; i < count; i++) {
        const struct change *c = BUF_ITEMS(&s->draft.changes, struct change *)[i];
        if (!c->now.exists || named++ < MOST_FILES_NAMED)
            buf_printf(&facts, "\n  %s  %s",
                       !c->now.exists        ? "deletes"
                       : c->original->exists ? "changes"
                                             : "creates",
                       c->path);
    }
    if (count > 1)
        buf_printf(&facts, "\n  %zu files in all", count);
    return approval_for(s->task, buf_text(&facts), approved, e);
}

static bool carry_out(struct step *s, struct result *out, struct err *e)
{
    struct task *t = s->task;
    const struct action *a = s->action;
    out->ok = true;
    if (a->type == ACTION_COMPLETE) {
        t->is_complete = true;
        buf_truncate(&t->summary, 0);
        secrets_mask(&t->ws.secrets, slice_trim(slice_of(a->summary)), &t->summary);
        return true;
    }
    if (a->type == ACTION_RUN_TASK)
        return checks_run_recipe(t, a->recipe_name, &out->ok, &out->text, e);
    if (action_edits(a)) {
        buf_add_text(&out->text, "The edit was made.");
        return generations_commit(t, &s->draft.changes, s->by == BY_TRY, e);
    }
    if (!(out->ok = reading_do(t, a, buf_text(&s->path), &out->text, &s->why)))
        buf_printf(&out->text, "Failed: %s", s->why.text);
    return true;
}

static bool record_result(struct step *s, const struct result *result, struct err *e)
{
    SCOPED(event_free) struct event event = event_new("result");
    const char *text = buf_text(&result->text), *tool = action_names[s->action->type];
    put_text(event.facts, "tool", tool);
    put_text(event.facts, "by", s->by == BY_CONTROLLER ? "controller" : "model");
    put_bool(event.facts, "ok", result->ok);
    if (result->ok && s->action->type == ACTION_READ_FILE)
        put_slice(event.content, "read", buf_slice(&s->path));
    event_put_private(
        s->task, &event, "detail",
        buf_slice(s->action->type == ACTION_COMPLETE ? &s->task->summary : &result->text));
    return result->ok ? journal_add(s->task, &event, e, "Done: %s", tool)
                      : journal_add(s->task, &event, e, "%.*s", (int)strcspn(text, "\n"), text);
}

bool controller_do(struct task *t, const struct action *action, enum proposer by,
                   struct result *out, struct err *e)
{
    SCOPED(step_free) struct step s = { t, action, by, .draft.ws = &t->ws };
    result_free(out);
    TRY(record_proposal(&s, e));
    bool approved = decide(&s);
    TRY(record_decision(&s, e) && (s.decision != DECISION_ASK || ask_user(&s, &approved, e)));
    if (!approved)
        buf_printf(&out->text, "Denied: %s",
                   s.decision == DECISION_ASK ? "the user did not approve it" : s.why.text);
    return (!approved || carry_out(&s, out, e)) && record_result(&s, out, e);
}

bool controller_do_new(struct task *t, struct node object, enum proposer by, struct result *out,
                       struct err *e)
{
    SCOPED(action_free) struct action action = { 0 };
    struct err why;
    bool is_action = action_read(object, &action, &why);
    node_free(&object);
    result_free(out);
    return is_action ? controller_do(t, &action, by, out, e) : controller_reject(t, why.text, e);
}

bool controller_reject(struct task *t, const char *why, struct err *e)
{
    SCOPED(event_free) struct event event = event_new("result");
    put_text(event.facts, "by", "model");
    put_text(event.facts, "reason", "malformed");
    put_bool(event.facts, "ok", false);
    return journal_add(t, &event, e, "Not an action: %s", why);
}

void result_free(struct result *result)
{
    buf_free(&result->text);
    result->ok = false;
}
