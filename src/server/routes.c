#include "server/routes.h"

#include "server/engines.h"
#include "server/openai.h"
#include "session/verdict.h"

static bool health(struct request *r, struct err *e)
{
    (void)e;
    put_text(r->reply, "status", "ok");
    put_text(r->reply, "service", "tacet");
    put_text(r->reply, "version", TACET_VERSION);
    return true;
}

static bool startup_status(struct request *r, struct err *e)
{
    (void)e;
    const struct server *s = r->context;
    tally_write(&s->startup->of[OBJECT_SESSION], put_object(r->reply, "sessions"));
    tally_write(&s->startup->of[OBJECT_CORPUS], put_object(r->reply, "corpora"));
    return true;
}

static bool models(struct request *r, struct err *e)
{
    return models_describe(((struct server *)r->context)->config, r->reply, e);
}

const struct route routes[] = {
    { "GET", "/", BODY_NONE, route_asset, false },
    { "GET", "/assets/:id", BODY_NONE, route_asset, true },
    { "GET", "/api/health", BODY_NONE, health, 0 },
    { "GET", "/api/startup-status", BODY_NONE, startup_status, 0 },
    { "GET", "/api/models", BODY_NONE, models, 0 },
    { "GET", "/api/config", BODY_NONE, route_config, 0 },
    { "GET", "/api/capabilities", BODY_NONE, route_capabilities, 0 },
    { "GET", "/api/validations", BODY_NONE, route_validation_list, 0 },
    { "POST", "/api/validations/stream", BODY_JSON, route_validation_run, 0 },
    { "GET", "/api/ledger", BODY_NONE, route_ledger, 0 },
    { "POST", "/api/ledger/records", BODY_JSON, route_ledger_records, 0 },
    { "POST", "/api/ledger/verify", BODY_JSON, route_ledger_verify, 0 },
    { "GET", "/api/receipts/:id", BODY_NONE, route_receipt, 0 },
    { "POST", "/api/run", BODY_JSON, route_run, false },
    { "POST", "/api/run/stream", BODY_JSON, route_run, true },
    { "POST", "/api/chat/start", BODY_JSON, route_chat_start, 0 },
    { "GET", "/api/chat/:id/status", BODY_NONE, route_chat_status, 0 },
    { "POST", "/api/chat/:id/message/stream", BODY_JSON, route_chat_message, 0 },
    { "POST", "/api/chat/:id/cancel", BODY_NONE, route_chat_cancel, 0 },
    { "POST", "/api/chat/:id/end", BODY_NONE, route_chat_end, 0 },
    { "GET", "/api/sessions", BODY_NONE, route_session_list, 0 },
    { "GET", "/api/sessions/:id/transcript", BODY_NONE, route_session_transcript, 0 },
    { "POST", "/api/sessions/:id/retention", BODY_JSON, route_retention, OBJECT_SESSION },
    { "POST", "/api/sessions/:id/cleanup", BODY_JSON, route_cleanup, OBJECT_SESSION },
    { "POST", "/api/sessions/:id/reconcile", BODY_NONE, route_reconcile, OBJECT_SESSION },
    { "GET", "/api/reports/:id", BODY_NONE, route_session_report, 0 },
    { "GET", "/api/corpora", BODY_NONE, route_corpus_list, 0 },
    { "POST", "/api/corpora", BODY_JSON, route_corpus_create, false },
    { "POST", "/api/corpora/stream", BODY_JSON, route_corpus_create, true },
    { "POST", "/api/corpora/upload", BODY_FORM, route_corpus_create, false },
    { "POST", "/api/corpora/upload/stream", BODY_FORM, route_corpus_create, true },
    { "GET", "/api/corpora/:id/files", BODY_NONE, route_corpus_files, 0 },
    { "GET", "/api/corpora/:id/report", BODY_NONE, route_corpus_report, 0 },
    { "POST", "/api/corpora/:id/query", BODY_JSON, route_corpus_query, 0 },
    { "POST", "/api/corpora/:id/retention", BODY_JSON, route_retention, OBJECT_CORPUS },
    { "POST", "/api/corpora/:id/cleanup", BODY_JSON, route_cleanup, OBJECT_CORPUS },
    { "POST", "/api/corpora/:id/reconcile", BODY_NONE, route_reconcile, OBJECT_CORPUS },
    { "GET", "/api/agent/tasks", BODY_NONE, route_task_list, 0 },
    { "GET", "/api/agent/tasks/:id/diff", BODY_NONE, route_task, true },
    { "POST", "/api/agent/tasks/:id/retention", BODY_JSON, route_retention, OBJECT_TASK },
    { "POST", "/api/agent/tasks/:id/cleanup", BODY_JSON, route_cleanup, OBJECT_TASK },
    { "GET", "/api/agent/tasks/:id", BODY_NONE, route_task, false },
    { "GET", "/v1/models", BODY_NONE, route_openai_models, false },
    { "GET", "/v1/models/:id", BODY_NONE, route_openai_models, true },
    { "POST", "/v1/chat/completions", BODY_JSON, route_openai_completions, 0 },
    { "POST", "/v1/embeddings", BODY_JSON, route_openai_embeddings, 0 },
    { 0 },
};

void routes_put_error(const char *path, unsigned status, const char *message, struct node reply)
{
    if (slice_starts(slice_of(path), slice_of("/v1/")))
        openai_put_error(status, message, reply);
    else
        put_text(reply, "error", message);
}

static bool send_filled(struct request *r, filler *fill, struct err *e)
{
    SCOPED(node_free) struct node reply = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(fill(r, reply, e));
    node_write(reply, false, &text);
    buf_add_text(&text, "\n");
    return http_send(r, "application/json", buf_slice(&text), e);
}

bool routes_send_content(struct request *r, filler *fill, struct err *e)
{
    struct server *s = r->context;
    company_count(&s->company, 1);
    bool sent = send_filled(r, fill, e);
    scrub_stack();
    company_count(&s->company, -1);
    return sent;
}

bool routes_conclude_errand(struct request *r, struct errand *errand, const char *operation,
                            bool done, struct err *e)
{
    struct err failure = *e, later;
    http_forget(r);
    bool recorded = errand_end(errand, operation, done ? NULL : &failure, &later);
    engines_release(r->context);
    SCOPED(json_free) yyjson_doc *report = node_freeze(errand->report);
    *e = done ? later : failure;
    return done && recorded && verdict_stands(yyjson_doc_get_root(report), e);
}

bool routes_finish_errand(struct request *r, struct errand *errand, const char *operation,
                          bool done, struct err *e)
{
    SCOPED(node_free) struct node half = node_new();
    done = routes_conclude_errand(r, errand, operation, done, e);
    TRY(r->is_streaming);
    put_text(put_object(half, "tacet"), "verdict",
             yyjson_mut_get_str(yyjson_mut_obj_get(errand->report.value, "verdict")));
    if (!done)
        routes_put_error(r->route->path, http_status_of(e), e->text, half);
    return http_send_half(r, half, e);
}
