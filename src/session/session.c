#include "session/report.h"
#include "session/state.h"
#include "vault/catalog.h"
#include "vault/retention.h"

bool session_plan_check(const struct session_plan *plan, struct err *e)
{
    return !plan->persistent || plan->mode == MODE_STANDARD ||
           fail_setup(
               e,
               "a persistent session needs standard mode (--mode standard): %s mode stores nothing",
               mode_names[plan->mode]);
}

int64_t session_turns(const struct session *s)
{
    return s->turns;
}

const char *session_id(const struct session *s)
{
    return s->id.text;
}

const struct transcript *session_transcript(const struct session *s)
{
    return &s->retained.transcript;
}

struct grounding *session_grounding(struct session *s)
{
    return &s->grounding;
}

bool session_record(struct session *s, const char *type, struct node record,
                    struct ledger_mark *mark, struct err *e)
{
    put_text(record, "session", s->id.text);
    return !s->trace.ledger || ledger_append(s->trace.ledger, type, record, mark, e) ||
           fail_within(e, "the ledger cannot be written");
}

static bool record_start(struct session *s, struct err *e)
{
    SCOPED(node_free) struct node record = node_new();
    put_text(record, "security_mode", mode_names[s->plan.mode]);
    put_text(record, "model", s->plan.model->id);
    put_bool(record, "persistent", s->plan.persistent || s->plan.task);
    put_bool(record, "resumed", s->plan.resumed);
    if (grounding_is_on(&s->grounding))
        put_text(record, "corpus_id", s->grounding.corpus.id.text);
    s->recorded = session_record(s, "session_started", record, NULL, e);
    return s->recorded;
}

static bool find_stored(struct session *s, struct lifecycle *out, struct err *e)
{
    return catalog_find(s->plan.vault, s->plan.task ? OBJECT_TASK : OBJECT_SESSION, s->id.text, out,
                        e);
}

static struct object *stored_object(struct session *s)
{
    return s->plan.task ? s->plan.task : &s->retained.object;
}

/* Until the session is held again, its entry names a record that follows its last call. */
static bool resume_trace(struct session *s, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    return find_stored(s, &l, e) && trace_resume(&s->trace, l.ledger_seq, e);
}

static bool open_history(struct session *s, struct err *e)
{
    const char *system = s->plan.model->settings.system;
    struct buf *kept = &s->retained.transcript.system;
    if (system || !s->plan.resumed) {
        buf_truncate(kept, 0);
        buf_add_text(kept,
                     system ? system : yyjson_get_str(engine_fact(&s->engine, "default_system")));
    }
    randombytes_buf(&s->trace.key, sizeof s->trace.key);
    if (s->plan.task)
        s->trace.key = s->plan.task->keys.content;
    if (!s->plan.persistent)
        return true;
    TRY(!s->plan.resumed || resume_trace(s, e));
    if (s->grounding.corpus.object.vault)
        retained_bind(&s->retained, s->grounding.corpus.id.text);
    TRY(retained_hold(&s->retained, s->plan.vault, s->id, s->plan.model, s->plan.retention, e));
    s->trace.key = s->retained.object.keys.content;
    return true;
}

bool session_start(const struct session_plan *plan, int wake, struct session **out, struct err *e)
{
    struct session *s = *out = must_have(calloc(1, sizeof *s));
    *s = (struct session){ *plan, uuid_new(), wall_ms(), .markers.count = 2 * MARK_KINDS };
    if (plan->resumed) {
        s->retained = *plan->resumed;
        s->id = s->retained.object.id;
        sodium_memzero(plan->resumed, sizeof *plan->resumed);
    }
    if (plan->task)
        s->id = plan->task->id;
    if (plan->corpus) {
        s->grounding =
            (struct grounding){ *plan->corpus, .top_k = plan->top_k ? plan->top_k : USUAL_TOP_K };
        sodium_memzero(plan->corpus, sizeof *plan->corpus);
    }
    if (plan->spare) {
        s->engine = *plan->spare;
        sodium_memzero(plan->spare, sizeof *plan->spare);
    }
    s->trace.ledger = plan->mode == MODE_AIR_GAPPED ? NULL : plan->vault->ledger;
    s->trace.session = s->id.text;
    const struct settings *settings = &plan->model->settings;
    if (plan->remote)
        return record_start(s, e) && open_history(s, e);
    /* The ledger's sync passes while the model loads. */
    bool started = plan->spare || engine_start(&s->engine, "chat", plan->model->path, settings, e);
    return record_start(s, e) && started && session_plan_check(plan, e) &&
           corpus_start_embedder(&s->grounding.corpus, e) &&
           session_check_text(slice_of(settings->system), "the system prompt", e) &&
           engine_await(&s->engine, wake, e) && engine_configure(&s->engine, settings, e) &&
           open_history(s, e);
}

bool session_is_usable(const struct session *s)
{
    return engine_is_idle(&s->engine);
}

bool session_check(struct session *s, struct err *e)
{
    hits_free(&s->grounding.hits);
    return worker_is_running(&s->engine.worker, e) &&
           (!s->retained.object.holding || object_check(&s->retained.object, &(bool){ 0 }, e)) &&
           corpus_refresh(&s->grounding.corpus, e);
}

/* Gives the report the life cycle that the stored session is about to have. */
static void describe_retention(struct session *s, const char *note, struct node report)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    if (!find_stored(s, &l, &(struct err){ 0 }))
        return;
    if (l.state == STATE_ACTIVE && stored_object(s)->holding)
        lifecycle_move(&l, STATE_COMPLETED_RETAINED, note);
    put_bool(report, "history_stored", true);
    catalog_amend_report(&l, report);
}

static bool record_end(struct session *s, const struct err *failure, struct node report,
                       struct err *e)
{
    SCOPED(node_free) struct node record = node_new();
    SCOPED(tallies_free) struct tallies tallies = { 0 };
    const char *note = failure ? failure->text : "the session ended normally";
    struct ledger_mark mark = { 0 };
    bool stored = stored_object(s)->holding;
    if (s->plan.task)
        put_text(report, "task_id", s->id.text);
    if (stored || s->plan.resumed)
        describe_retention(s, note, report);
    put_node(record, "report", report);
    bool recorded = !s->recorded || session_record(s, "session_ended", record, &mark, e);
    if (mark.seq)
        report_put_mark(report, mark.seq, mark.hash.text);
    if (!stored)
        return recorded;
    bool finished = object_finish(stored_object(s), STATE_COMPLETED_RETAINED, note,
                                  (struct object_notes){ s->plan.task_facts, report }, e) &&
                    retention_reconcile(s->plan.vault, s->id.text, &tallies, e);
    describe_retention(s, note, report); /* It may just have been cleaned up. */
    return finished && recorded;
}

bool session_end(struct session *s, const struct err *failure, yyjson_doc **report, struct err *e)
{
    struct ending ending;
    struct report_facts facts = { .session_id = s->id.text,
                                  .mode = mode_names[s->plan.mode],
                                  .model = s->plan.model,
                                  .state_folder = s->plan.vault->state,
                                  .started_at = s->started_at,
                                  .ended_at = wall_ms(),
                                  .engine = &s->engine,
                                  .ending = &ending,
                                  .grounding = &s->grounding,
                                  .in_arguments = s->plan.in_arguments,
                                  .turns = s->turns,
                                  .totals = s->totals,
                                  .failure = failure };
    ending_wipe_engine(&s->engine, &s->markers, s->plan.company, &ending);
    ending.is_errand = s->plan.remote;
    ending.is_outside = s->plan.remote && s->plan.remote->provider != PROVIDER_SCRIPT;
    ending.is_task = s->plan.task;
    hits_free(&s->grounding.hits);
    corpus_forget(&s->grounding.corpus);
    ending.helpers = s->grounding.corpus.wipes;
    retained_forget(&s->retained);
    trace_free(&s->trace);
    buf_free(&s->current.prompt);
    buf_free(&s->current.answer);
    ending_check_controller(&s->markers, s->plan.company, &ending);

    SCOPED(node_free) struct node built = report_build(&facts);
    bool recorded = record_end(s, failure, built, e);
    *report = node_freeze(built);
    retained_close(&s->retained);
    corpus_close(&s->grounding.corpus);
    engine_release(&s->engine);
    free(s);
    return recorded;
}
