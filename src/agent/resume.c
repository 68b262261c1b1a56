#include "agent/resume.h"

#include "agent/approval.h"
#include "agent/generations.h"
#include "agent/journal.h"
#include "agent/reading.h"
#include "vault/catalog.h"

/* A process that died after the task's last event has left it listed as unfinished. */
static bool settle(struct task *t, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    TRY(catalog_find(t->vault, OBJECT_TASK, t->id.text, &l, e));
    task_describe(t, json_text(l.facts, "model_id"), t->outcome);
    return yyjson_equals_str(yyjson_obj_get(l.facts, "outcome"), t->outcome) ||
           (object_hold(&t->object, (struct object_notes){ 0 }, e) &&
            object_finish(&t->object, STATE_COMPLETED_RETAINED, "the task had ended",
                          (struct object_notes){ .facts = t->facts }, e));
}

bool resume_open(struct task *t, const char *prefix, yyjson_doc **journal, struct err *e)
{
    TRY(journal_read(t->vault, prefix, &t->object, journal, e));
    yyjson_val *all = yyjson_doc_get_root(*journal), *label = yyjson_arr_get_first(all);
    t->id = t->object.id;
    t->key = t->object.keys.content;
    t->kind = yyjson_equals_str(yyjson_obj_get(label, "kind"), task_kind_names[TASK_INSPECT])
                  ? TASK_INSPECT
                  : TASK_RUN;
    buf_add(&t->text, json_slice(label, "task"));
    buf_add(&t->output, json_slice(label, "output"));
    buf_add(&t->model_name, json_slice(label, "model"));
    if ((t->outcome = json_text(yyjson_arr_get_last(all), "outcome")))
        return settle(t, e);
    off_t read_to = t->object.log_end;
    return object_hold(&t->object, (struct object_notes){ 0 }, e) &&
           (t->object.log_end == read_to ||
            fail_busy(e, "the task has just changed; resume it again"));
}

struct replay {
    struct buf flagged;  /* the events of the grants that flags made, and that still hold */
    yyjson_val *running; /* the start of a recipe that has no end */
};

static void revoke_flag(struct replay *r, const char *recipe)
{
    BUF_EACH (&r->flagged, yyjson_val *, grant)
        if (*grant && yyjson_equals_str(yyjson_obj_get(*grant, "recipe"), recipe))
            *grant = NULL;
}

/* A turn counts once it has had its effect, or may have had it. One that did not get so far is
 * taken again. */
static bool replay_event(struct task *t, yyjson_val *event, struct replay *r, struct err *e)
{
    bool is_models = yyjson_equals_str(yyjson_obj_get(event, "by"), "model");
    bool is_result = event_is(event, "result");
    if (event_is(event, "generation") || event_is(event, "recipe") || (is_result && is_models))
        t->turns = json_int(event, "turn");
    t->tool_calls += is_result && is_models && json_text(event, "tool");
    if (is_result &&
        yyjson_equals_str(yyjson_obj_get(event, "tool"), action_names[ACTION_COMPLETE])) {
        t->is_complete = task_is_scripted(t) || !t->began_failing;
        buf_truncate(&t->summary, 0);
        buf_add(&t->summary, json_slice(event, "detail"));
    }
    if (is_result && json_bool(event, "ok") && json_text(event, "read"))
        reading_note(t, json_text(event, "read"));
    if (event_is(event, "grant") && yyjson_equals_str(yyjson_obj_get(event, "by"), "flag"))
        BUF_PUSH(&r->flagged, event);
    if (event_is(event, "check") && json_bool(event, "unknown"))
        revoke_flag(r, json_text(event, "recipe"));
    if (event_is(event, "recipe") || event_is(event, "check"))
        r->running = event_is(event, "recipe") ? event : NULL;
    t->began_failing |= event_is(event, "check") && !json_int(event, "generation") &&
                        !json_bool(event, "ok") && !json_bool(event, "unknown");
    return !event_is(event, "generation") || generations_restore(t, event, e);
}

static bool record_unknown(struct task *t, struct replay *r, struct err *e)
{
    SCOPED(event_free) struct event event = event_new("check");
    const char *recipe = json_text(r->running, "recipe");
    put_text(event.facts, "recipe", recipe);
    put_int(event.facts, "generation", json_int(r->running, "generation"));
    put_bool(event.facts, "ok", false);
    put_bool(event.facts, "unknown", true);
    revoke_flag(r, recipe);
    return journal_add(
        t, &event, e, "Recipe %s was interrupted: its result is unknown, and it has lost its grant",
        recipe);
}

/* Edits after the best generation may build on each other, so a script makes them again. Another
 * script than the task's own is played from its start. */
static void wind_script(struct task *t, yyjson_val *journal)
{
    size_t i, n, best = generations_stored_best(journal),
                 latest = workspace_generations(&t->ws) - 1;
    yyjson_val *event;
    if (!slice_equal(buf_slice(&t->model_name), json_slice(yyjson_arr_get_first(journal), "model")))
        return;
    t->ws.current = best ? best : latest;
    yyjson_arr_foreach (journal, i, n, event)
        if (best < latest && !t->is_complete && event_is(event, "generation") &&
            (size_t)json_int(event, "generation") == best)
            t->turns = json_int(event, "turn");
    for (int64_t turn = 0; turn < t->turns; turn++)
        remote_next_line(&t->remote, &(struct slice){ 0 });
}

bool resume_replay(struct task *t, yyjson_val *journal, struct err *e)
{
    struct replay r = { 0 };
    size_t i, n;
    yyjson_val *stored;
    bool replayed = true;
    yyjson_arr_foreach (journal, i, n, stored)
        replayed = replayed && replay_event(t, stored, &r, e);
    SCOPED(event_free) struct event event = event_new("resumed");
    t->ws.current = replayed ? generations_stored_current(journal) : 0;
    if (replayed && task_is_scripted(t))
        wind_script(t, journal);
    t->best.generation = t->ws.current;
    put_int(event.facts, "generation", (int64_t)t->ws.current);
    replayed = replayed &&
               journal_add(t, &event, e, "Task %.8s was resumed at generation %zu, after %d turns",
                           t->id.text, t->ws.current, (int)t->turns) &&
               (!r.running || record_unknown(t, &r, e));
    BUF_EACH (&r.flagged, yyjson_val *, grant)
        if (*grant && approval_still_binds(t, *grant))
            approval_add_name(t, slice_of(json_text(*grant, "recipe")));
    buf_free(&r.flagged);
    return replayed;
}
