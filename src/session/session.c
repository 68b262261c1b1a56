#include "session/session.h"

#include "base/stamp.h"
#include "base/text.h"
#include "session/report.h"
#include "session/transcript.h"

struct session {
    struct session_plan plan;
    struct uuid id;
    int64_t started_at, turns;
    struct engine engine;
    struct transcript transcript;
    struct turn current; /* the latest turn, whether or not it was kept */
    const struct listener *listener;
    struct markers markers;
    struct call totals;
};

static bool check_text(struct slice text, const char *what, struct err *e)
{
    size_t valid = utf8_valid_prefix(text),
           nul = slice_find(text, (struct slice){ (const uint8_t *)"", 1 });
    if (text.n > PROMPT_LIMIT)
        return fail_setup(e, "%s is larger than the limit of %s", what,
                          size_text(PROMPT_LIMIT).text);
    if (valid < text.n || nul < text.n)
        return fail_setup(e, "%s is not UTF-8 text: see byte %zu", what,
                          (valid < nul ? valid : nul) + 1);
    return true;
}

bool session_start(const struct session_plan *plan, int wake, struct session **out, struct err *e)
{
    struct session *s = *out = must_have(calloc(1, sizeof *s));
    *s = (struct session){ *plan, uuid_new(), wall_ms(), .markers.count = 2 * MARK_KINDS };
    const struct settings *settings = &plan->model->settings;
    TRY(check_text(slice_of(settings->system), "the system prompt", e));
    TRY(engine_start(&s->engine, "chat", plan->model->path, settings, e));
    TRY(engine_await(&s->engine, wake, e));
    buf_add_text(&s->transcript.system,
                 settings->system ? settings->system
                                  : yyjson_get_str(engine_fact(&s->engine, "default_system")));
    return true;
}

static bool on_text(void *context, bool is_reasoning, struct slice text, struct err *e)
{
    struct session *s = context;
    if (!is_reasoning)
        buf_add(&s->current.answer, text);
    return s->listener->text(s->listener->context, is_reasoning, text, e);
}

static void on_reading(void *context, uint64_t done, uint64_t total)
{
    const struct listener *listener = ((struct session *)context)->listener;
    if (listener->reading)
        listener->reading(listener->context, done, total);
}

/* A system prompt from the config file or the model stays in memory, and is no residue of a turn
 * that quotes it. */
static void mark(const struct session *s, struct marker *marker, struct slice text)
{
    marker_set(marker, text);
    if (marker_is_in(marker, buf_slice(&s->transcript.system)))
        sodium_memzero(marker, sizeof *marker);
}

/* Returns the slots for the markers of a new turn. */
static struct marker *begin_turn(struct session *s, struct slice prompt)
{
    struct marker *first = s->markers.list, *latest = first + MARK_KINDS;
    if (!first[MARK_TOKENS].n)
        memcpy(first, latest, MARK_KINDS * sizeof *first);
    sodium_memzero(latest, MARK_KINDS * sizeof *latest);
    mark(s, &latest[MARK_PROMPT], prompt);
    buf_truncate(&s->current.prompt, 0);
    buf_truncate(&s->current.answer, 0);
    buf_add(&s->current.prompt, prompt);
    return latest;
}

static void drop_turns(struct session *s, const struct call *call)
{
    if (!call->dropped_turns)
        return;
    transcript_drop_oldest(&s->transcript, (size_t)call->dropped_turns);
    SCOPED(free_scoped)
    char *details = text_format("the model no longer sees the oldest %d turn%s",
                                (int)call->dropped_turns, call->dropped_turns == 1 ? "" : "s");
    if (s->listener->audit)
        s->listener->audit(s->listener->context, "history_dropped", details);
}

bool session_ask(struct session *s, struct slice prompt, const struct listener *listener, int wake,
                 struct call *out, struct err *e)
{
    *out = (struct call){ 0 };
    TRY(check_text(prompt, "the prompt", e));
    if (!slice_trim(prompt).n)
        return fail_setup(e, "the prompt is empty");
    s->listener = listener;
    struct marker *markers = begin_turn(s, prompt);
    SCOPED(node_free) struct node request = message_new("prepare");
    transcript_write(&s->transcript, prompt, put_array(request, "messages"));
    TRY(engine_prepare(&s->engine, request, out, &markers[MARK_TOKENS], e));
    drop_turns(s, out);

    bool answered =
        engine_generate(&s->engine, s->plan.stops,
                        &(struct listener){ s, on_text, on_reading, NULL }, wake, out, e);
    mark(s, &markers[MARK_ANSWER], buf_slice(&s->current.answer));
    calls_add(&s->totals, out);
    TRY(answered);
    transcript_add(&s->transcript, prompt, buf_slice(&s->current.answer));
    s->turns++;
    return true;
}

bool session_is_usable(const struct session *s)
{
    return engine_is_idle(&s->engine);
}

bool session_end(struct session *s, const struct err *failure, yyjson_doc **report, struct err *e)
{
    (void)e;
    struct ending ending;
    struct report_facts facts = { .session_id = s->id.text,
                                  .mode = mode_names[s->plan.mode],
                                  .model_id = s->plan.model->id,
                                  .state_folder = s->plan.config->state,
                                  .started_at = s->started_at,
                                  .ended_at = wall_ms(),
                                  .settings = &s->plan.model->settings,
                                  .engine = &s->engine,
                                  .ending = &ending,
                                  .in_arguments = s->plan.in_arguments,
                                  .turns = s->turns,
                                  .totals = s->totals,
                                  .failure = failure };
    ending_wipe_engine(&s->engine, &s->markers, &ending);
    transcript_free(&s->transcript);
    buf_free(&s->current.prompt);
    buf_free(&s->current.answer);
    ending_check_controller(&s->markers, &ending);

    SCOPED(node_free) struct node built = report_build(&facts);
    *report = node_freeze(built);
    engine_release(&s->engine);
    free(s);
    return true;
}
