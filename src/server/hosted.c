#include "server/hosted.h"

#include "server/engines.h"
#include "server/shelf.h"
#include "session/verdict.h"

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
    { ORDERED(top_k, FIELD_INT), .min = 1, .max = MOST_TOP_K },
    { FIELD(struct run_body, settings, FIELD_GROUP), .group = answer_fields },
    { 0 },
};

bool hosted_choose_model(struct request *r, struct hosted *h, const char *id, struct err *e)
{
    h->server = r->context;
    return model_find(h->server->config, id, &h->model, e);
}

bool hosted_read_order(struct request *r, struct hosted *h, struct order *out, const char **prompt,
                       struct err *e)
{
    TRY(hosted_choose_model(r, h, json_text(r->json, "model_id"), e));
    struct run_body body = { .order.mode = h->server->config->default_mode,
                             .settings = h->model.settings };
    TRY(schema_read(run_fields, r->json, &body, e));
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
    return started && hosted_check_shelf(h, e);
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
    model_free(&h->model);
    free(h->chat_template);
}
