#include "server/events.h"

#include "session/summary.h"

enum { PACE_US = 50000 };

static bool send_text(struct request *r, const char *type, const char *key, struct slice text,
                      struct err *e)
{
    SCOPED(node_free) struct node event = message_new(type);
    put_slice(event, key, text);
    return http_send_event(r, event, e);
}

static bool begin(struct request *r, struct err *e)
{
    return r->is_streaming ||
           send_text(r, "runtime", "message", slice_of("the confined engine has the prompt"), e);
}

static bool on_text(void *r, bool is_reasoning, struct slice text, struct err *e)
{
    return begin(r, e) && send_text(r, is_reasoning ? "reasoning" : "model", "text", text, e);
}

/* From here on a client that has gone wakes the request, so a failure to send need not be kept. */
static void on_reading(void *r, uint64_t done, uint64_t total)
{
    SCOPED(node_free) struct node event = message_new("progress");
    struct err e;
    put_int(event, "tokens_read", (int64_t)done);
    put_int(event, "tokens", (int64_t)total);
    (void)!(begin(r, &e) && http_send_event(r, event, &e));
}

static void send_audit(struct request *r, const char *operation, const char *status,
                       const char *details)
{
    SCOPED(node_free) struct node event = message_new("audit");
    struct err e;
    put_text(event, "operation", operation);
    put_text(event, "status", status);
    put_text(event, "details", details);
    (void)!(begin(r, &e) && http_send_event(r, event, &e));
}

static void on_audit(void *r, const char *operation, const char *details)
{
    send_audit(r, operation, "successful", details);
}

bool events_ask(struct request *r, struct hosted *h, const char *prompt, struct err *e)
{
    struct call call;
    TRY(session_ask(h->session, slice_of(prompt),
                    &(struct listener){ r, on_text, on_reading, .audit = on_audit }, r->wake, &call,
                    e) &&
        begin(r, e));
    h->last_call = call;
    if (call_was_cut(&call))
        send_audit(r, "answer_cut", "warning",
                   call.finish_reason == FINISH_LENGTH
                       ? "the answer was cut at max_tokens"
                       : "the answer was cut because the window is full");
    if (!grounding_is_on(session_grounding(h->session)))
        return true;
    SCOPED(node_free) struct node event = message_new("sources");
    grounding_write_sources(session_grounding(h->session), event);
    return http_send_event(r, event, e);
}

static void send_report(struct request *r, yyjson_val *report)
{
    SCOPED(node_free) struct node copy = node_copy_of(report);
    SCOPED(buf_free) struct buf text = { 0 }, verdict = { 0 };
    size_t i, n;
    yyjson_val *step;
    struct err e;
    yyjson_arr_foreach (yyjson_ptr_get(report, "/cleanup/sanitization_operations"), i, n, step)
        send_audit(r, json_text(step, "operation"), json_text(step, "status"),
                   json_text(step, "details"));
    node_write(copy, false, &text);
    buf_add_text(&verdict, "privacy ");
    summary_add_verdict(report, &verdict);
    (void)!(send_text(r, "stderr", "message", buf_slice(&verdict), &e) &&
            send_text(r, "report", "text", buf_slice(&text), &e));
}

static void send_complete(struct request *r, bool success)
{
    SCOPED(node_free) struct node last = message_new("complete");
    put_bool(last, "success", success);
    (void)!http_send_event(r, last, &(struct err){ 0 });
}

void events_finish(struct request *r, const struct err *failure, yyjson_doc *report)
{
    struct err e;
    (void)!(failure && send_text(r, "error", "message", slice_of(failure->text), &e));
    if (report)
        send_report(r, yyjson_doc_get_root(report));
    send_complete(r, !failure);
}

static void on_progress(void *context, const char *label, uint64_t done, uint64_t total)
{
    struct pacing *pacing = context;
    if (label == pacing->label && monotonic_us() - pacing->sent_at < PACE_US)
        return;
    SCOPED(node_free) struct node event = message_new("step");
    struct err e;
    put_text(event, "label", label);
    put_int(event, "done", (int64_t)done);
    put_int(event, "total", (int64_t)total);
    (void)!http_send_event(pacing->request, event, &e);
    pacing->label = label;
    pacing->sent_at = monotonic_us();
}

struct watcher events_watch(struct pacing *pacing)
{
    return (struct watcher){ on_progress, pacing };
}

bool events_conclude(struct request *r, bool done, const struct err *e)
{
    TRY(done || r->is_streaming);
    SCOPED(node_free) struct node event = message_new(done ? "result" : "error");
    put_members(event, r->reply);
    if (!done)
        put_text(event, "message", e->text);
    (void)!http_send_event(r, event, &(struct err){ 0 });
    send_complete(r, done);
    return true;
}
