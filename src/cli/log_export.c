#include "cli/commands.h"
#include "cli/output.h"
#include "context/calls.h"
#include "context/otlp.h"
#include "ledger/search.h"

enum { SPANS_IN_LINE = 1000 }; /* about 2 MB, which a collector takes as one request */

struct export
{
    struct node request, spans;
};

static bool end_line(struct export *x, struct err *e)
{
    bool written = out_json(x->request, false, e);
    node_free(&x->request);
    x->spans = otlp_begin(x->request = node_new());
    return written;
}

static bool add_span(void *context, yyjson_val *call, struct err *e)
{
    struct export *x = context;
    TRY(yyjson_mut_arr_size(x->spans.value) < SPANS_IN_LINE || end_line(x, e));
    otlp_add_span(x->spans, call);
    return true;
}

bool command_log_export(struct app *app, struct err *e)
{
    const char *from = NULL;
    const struct flag flags[] = { { "from", "SEQ", "Start at this record", .value = &from },
                                  { 0 } };
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf session = { 0 };
    struct stretch which = { 0 };
    TRY(app_begin(app, &(struct usage){ "[SESSION]", 0, 1, flags, .takes_json = true }, e) &&
        records_open(&records, app->ledger.folder, e) &&
        (!app->argc || search_subject(&records, app->argv[0], &session, &which.first_seq, e)) &&
        flag_int("--from", from, 1, INT64_MAX, &which.first_seq, e));
    which.session = app->argc ? buf_text(&session) : NULL;
    struct export x = { .request = node_new() };
    x.spans = otlp_begin(x.request);
    bool done = calls_within(&records, which, add_span, &x, e) && end_line(&x, e);
    node_free(&x.request);
    return done;
}
