#include "session/completion.h"

#include "session/state.h"

static const int64_t fewest_parameters_to_plan = 3000000000;

struct hearing {
    struct session *session;
    const struct completion *plan;
    bool is_whole;
};

bool session_model_is_small(const struct session *s)
{
    return !s->plan.remote &&
           yyjson_get_sint(engine_fact(&s->engine, "parameters")) < fewest_parameters_to_plan;
}

static bool on_text(void *context, bool is_reasoning, struct slice text, struct err *e)
{
    struct hearing *h = context;
    struct buf *reply = &h->session->current.answer;
    if (is_reasoning)
        return true;
    buf_add(reply, text);
    h->is_whole = h->plan->is_whole && h->plan->is_whole(h->plan->context, buf_slice(reply));
    return !h->is_whole || fail_interrupted(e);
}

static void on_doubts(void *context, yyjson_val *list)
{
    const struct completion *plan = ((struct hearing *)context)->plan;
    plan->doubts(plan->context, list);
}

static bool prepare(struct session *s, const struct completion *plan, struct marker *tokens,
                    struct completed *out, struct err *e)
{
    if (s->plan.remote) {
        BUF_EACH (&plan->blocks, const struct block, block) {
            int64_t estimate = block_estimate(block);
            out->call.input_tokens += estimate;
            out->call.system_tokens += strcmp(block->role, "system") ? 0 : estimate;
        }
        return true;
    }
    SCOPED(node_free) struct node request = turn_request(&plan->blocks);
    put_slice(request, "opening", plan->opening);
    bool prepared = engine_prepare(&s->engine, request, &out->call, tokens, e);
    out->is_too_long = prepared ? out->call.dropped_turns > 0 : e->kind == FAILED_SETUP;
    return prepared && (!out->is_too_long || fail_setup(e, "the messages do not fit the window"));
}

static bool generate(struct session *s, const struct completion *plan,
                     const struct settings *settings, int wake, struct call *call, struct err *e)
{
    SCOPED(node_free) struct node request = message_new("generate");
    struct hearing hearing = { s, .plan = plan };
    schema_write(answer_fields, settings, put_object(request, "settings"));
    put_text(put_array(request, "stop"), NULL, plan->stop);
    put_text(request, "grammar", plan->grammar);
    put_int(request, "weigh", (int64_t)plan->weighed_bytes);
    if (engine_generate(&s->engine, request,
                        &(struct listener){ &hearing, on_text, .doubts = on_doubts }, wake, call,
                        e))
        return true;
    call->finish_reason = hearing.is_whole ? FINISH_STOP : call->finish_reason;
    return hearing.is_whole && engine_is_idle(&s->engine);
}

bool session_complete(struct session *s, const struct completion *plan, int wake,
                      struct completed *out, struct err *e)
{
    SCOPED(buf_free) struct buf seen = { 0 };
    struct remote *remote = s->plan.remote;
    struct settings settings = s->plan.model->settings;
    settings.system = NULL;
    settings.temperature = plan->temperature < 0 ? settings.temperature : plan->temperature;
    if (plan->max_tokens && (settings.max_tokens <= 0 || plan->max_tokens < settings.max_tokens))
        settings.max_tokens = plan->max_tokens;
    /* With a fixed seed, each try must still be a new sample. */
    settings.seed =
        settings.seed == SETTING_AUTO ? SETTING_AUTO : settings.seed % INT32_MAX + s->turns;
    completed_free(out);
    buf_add(&seen, buf_slice(&plan->blocks));
    struct marker *markers =
        turn_begin(s, BUF_ITEMS(&seen, struct block)[BUF_COUNT(&seen, struct block) - 1].text);
    if (plan->opening.n && (!remote || remote->provider == PROVIDER_OLLAMA))
        blocks_add(&seen, "assistant", plan->opening);
    TRY(prepare(s, plan, &markers[MARK_TOKENS], out, e) && turn_snapshot(s, &seen, &out->call, e));
    out->snapshot_id = s->trace.last_id;

    bool answered =
        remote
            ? remote_complete(remote, &(struct remote_call){ &seen, &settings, plan->stop, wake },
                              &s->current.answer, &out->call, e)
            : generate(s, plan, &settings, wake, &out->call, e);
    out->is_too_long = remote && !answered && remote->was_too_long;
    buf_add(&out->reply, buf_slice(&s->current.answer));
    s->turns++;
    return turn_observe(s, answered, &out->call, e) && answered;
}

void completed_free(struct completed *completed)
{
    buf_free(&completed->reply);
    *completed = (struct completed){ 0 };
}
