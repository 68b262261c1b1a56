#include "server/hosted.h"

#include "server/engines.h"
#include "server/shelf.h"
#include "session/verdict.h"

enum { MOST_PAST_TURNS = 10000 };

struct run_body {
    struct order order;
    const char *prompt;
    struct settings settings;
};

#define ORDERED(member, kind)                                                                      \
    .name = #member, .type = (kind), .offset = offsetof(struct run_body, order.member)
static const struct field run_fields[] = {
    { FIELD(struct run_body, prompt, FIELD_TEXT) },
    { ORDERED(model_id, FIELD_TEXT) },
    { ORDERED(corpus_id, FIELD_TEXT) },
    { ORDERED(mode, FIELD_CHOICE), .choices = mode_names },
    { ORDERED(persistent, FIELD_BOOL) },
    { ORDERED(retain_for_minutes, FIELD_INT), .min = 1, .max = MOST_RETAINED_MINUTES },
    { ORDERED(resume, FIELD_TEXT) },
    { ORDERED(history, FIELD_ARRAY) },
    { ORDERED(top_k, FIELD_INT), .min = 1, .max = MOST_TOP_K },
    { FIELD(struct run_body, settings, FIELD_GROUP), .group = answer_fields },
    { 0 },
};

bool hosted_choose_model(struct request *r, struct hosted *h, const char *id, struct err *e)
{
    h->server = r->context;
    return model_find(h->server->config, id, &h->model, e);
}

/* A retained session goes on with its own model, unless another is named. */
static bool choose_resumed(struct request *r, struct hosted *h, const char *id, const char *model,
                           struct err *e)
{
    h->server = r->context;
    TRY(retained_read(h->server->vault, id, &h->resumed, e));
    return model && *model
               ? hosted_choose_model(r, h, model, e)
               : model_resolve(h->server->config, buf_text(&h->resumed.model), &h->model, e);
}

struct past_turn {
    const char *user, *assistant;
};

/* With no session, it only checks them. */
static bool recall(yyjson_val *history, struct session *session, struct err *e)
{
    static const struct field fields[] = {
        { FIELD(struct past_turn, user, FIELD_TEXT), .required = true },
        { FIELD(struct past_turn, assistant, FIELD_TEXT), .required = true },
        { 0 },
    };
    size_t i, n;
    yyjson_val *item;
    yyjson_arr_foreach (history, i, n, item) {
        struct past_turn turn = { 0 };
        if (!schema_read(fields, item, &turn, e))
            return fail_within(e, "turn %zu of history", i + 1);
        TRY(!session || session_recall(session, slice_of(turn.user), slice_of(turn.assistant), e));
    }
    return true;
}

static bool check_order(const struct order *order, struct err *e)
{
    if (order->retain_for_minutes && (order->resume || !order->persistent))
        return fail_setup(e, "retain_for_minutes is for a new session that is persistent");
    if (order->resume && !order->persistent)
        return fail_setup(e, "a session that is resumed stays persistent");
    if (yyjson_arr_size(order->history) > MOST_PAST_TURNS)
        return fail_setup(e, "history has more than %d turns", MOST_PAST_TURNS);
    return recall(order->history, NULL, e);
}

bool hosted_read_order(struct request *r, struct hosted *h, struct order *out, const char **prompt,
                       struct err *e)
{
    const char *resume = json_text(r->json, "resume"), *model = json_text(r->json, "model_id");
    TRY(resume ? choose_resumed(r, h, resume, model, e) : hosted_choose_model(r, h, model, e));
    struct run_body body = { .order.mode = resume ? MODE_STANDARD : h->server->config->default_mode,
                             .order.persistent = resume,
                             .settings = h->model.settings };
    TRY(schema_read(run_fields, r->json, &body, e) && check_order(&body.order, e));
    if (!prompt != !body.prompt)
        return fail_setup(e, prompt ? "prompt is missing" : "a chat starts without a prompt");
    if (prompt)
        *prompt = body.prompt;
    h->model.settings = body.settings;
    *out = body.order;
    return true;
}

bool hosted_start(struct request *r, struct hosted *h, const struct order *order, struct err *e)
{
    struct server *s = h->server;
    SCOPED(corpus_close) struct corpus corpus = { 0 };
    struct engine spare;
    struct session_plan plan = { s->vault,
                                 &h->model,
                                 (enum mode)order->mode,
                                 order->persistent,
                                 { order->retain_for_minutes ? RETAIN_FOR_DURATION
                                                             : RETAIN_UNTIL_CLEANUP,
                                   order->retain_for_minutes },
                                 order->resume ? &h->resumed : NULL,
                                 .top_k = (size_t)order->top_k,
                                 .company = &s->company,
                                 .stops = order->stops,
                                 .keeps_history = order->keeps_history };
    if (plan.mode == MODE_AIR_GAPPED)
        return fail_setup(e,
                          "air-gapped mode gives up the network, so it is not offered over HTTP");
    TRY(session_plan_check(&plan, e));
    if (order->corpus_id && *order->corpus_id) {
        corpus_init(&corpus, s->config, s->vault);
        TRY(shelf_open(s, order->corpus_id, &corpus, e));
        h->corpus_id = corpus.id;
        h->is_from_shelf = !corpus.object.vault;
        plan.corpus = &corpus;
    }
    TRY(engines_acquire(r, e));
    h->model.settings.chat_template = h->chat_template =
        text_format("%s", h->model.settings.chat_template);
    h->mode = plan.mode;
    h->persistent = plan.persistent;
    plan.spare = engines_take_spare(s, &h->model, &spare) ? &spare : NULL;
    bool started = session_start(&plan, r->wake, &h->session, e);
    h->model.settings.system = NULL;
    snprintf(h->id.text, sizeof h->id.text, "%s", session_id(h->session));
    return started && hosted_check_shelf(h, e) && recall(order->history, h->session, e);
}

bool hosted_check_shelf(const struct hosted *h, struct err *e)
{
    return !h->is_from_shelf || shelf_check(h->server, h->corpus_id.text, e);
}

bool hosted_end(struct hosted *h, const struct err *failure, yyjson_doc **report, struct err *e)
{
    if (!h->session)
        return true;
    bool recorded = session_end(h->session, failure, report, e);
    h->session = NULL;
    engines_release(h->server);
    engines_want_spare(h->server);
    return recorded;
}

bool hosted_conclude(struct request *r, struct hosted *h, bool done, yyjson_doc **report,
                     struct err *e)
{
    struct err failure = *e, later;
    http_forget(r);
    bool recorded = hosted_end(h, done ? NULL : &failure, report, &later);
    *e = done ? later : failure;
    return done && recorded && verdict_stands(yyjson_doc_get_root(*report), e);
}

void hosted_free(struct hosted *h)
{
    retained_close(&h->resumed);
    model_free(&h->model);
    free(h->chat_template);
}
