/* One question in a session of its own. */
#include "server/events.h"
#include "server/routes.h"
#include "session/reply.h"

static bool answer_whole(struct request *r, struct hosted *h, const char *prompt, struct err *e)
{
    SCOPED(whole_answer_free) struct whole_answer whole = { 0 };
    SCOPED(node_free) struct node half = node_new();
    struct call call;
    TRY(session_ask(h->session, slice_of(prompt),
                    &(struct listener){ &whole, .text = whole_answer_add }, r->wake, &call, e));
    whole.was_cut = call_was_cut(&call);
    reply_write_answer(&whole, h->session, half);
    return http_send_half(r, half, e);
}

bool route_run(struct request *r, struct err *e)
{
    SCOPED(hosted_free) struct hosted h = { 0 };
    SCOPED(json_free) yyjson_doc *report = NULL;
    SCOPED(node_free) struct node half = node_new();
    bool streams = r->route->variant;
    struct order order;
    const char *prompt;
    bool done = hosted_read_order(r, &h, &order, &prompt, e) && hosted_start(r, &h, &order, e) &&
                (streams ? events_ask : answer_whole)(r, &h, prompt, e);
    done = hosted_conclude(r, &h, done, &report, e);
    if (!r->is_streaming) {
        if (report)
            put_copy(r->reply, "report", yyjson_doc_get_root(report));
        return false;
    }
    if (streams) {
        events_finish(r, done ? NULL : e, report);
        return true;
    }
    reply_write_outcome(done ? NULL : e->text, yyjson_doc_get_root(report), half);
    return http_send_half(r, half, e);
}
