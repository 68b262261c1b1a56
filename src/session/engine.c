#include "session/engine.h"

#include "base/stamp.h"

enum { PREPARE_MS = 120000, CANCEL_MS = 20000, MOST = INT32_MAX };

const char *const finish_names[] = { "stop", "length", "window", "cancelled", NULL };

struct reply {
    const char *type;
    struct call call;
    yyjson_val *last_tokens;
};

static const struct field call_fields[] = {
    { FIELD(struct call, input_tokens, FIELD_INT), .max = MOST },
    { FIELD(struct call, cached_tokens, FIELD_INT), .max = MOST },
    { FIELD(struct call, system_tokens, FIELD_INT), .max = MOST },
    { FIELD(struct call, dropped_turns, FIELD_INT), .max = MOST },
    { FIELD(struct call, output_tokens, FIELD_INT), .max = MOST },
    { FIELD(struct call, guessed_tokens, FIELD_INT), .max = MOST },
    { FIELD(struct call, guessed_right_tokens, FIELD_INT), .max = MOST },
    { FIELD(struct call, prompt_us, FIELD_INT), .max = 1LL << 40 },
    { FIELD(struct call, generation_us, FIELD_INT), .max = 1LL << 40 },
    { 0 },
};

static const struct field reply_fields[] = {
    { FIELD(struct reply, type, FIELD_TEXT) },
    { FIELD(struct reply, call, FIELD_GROUP), .group = call_fields },
    { "finish_reason", FIELD_CHOICE, offsetof(struct reply, call.finish_reason),
      .choices = finish_names },
    { FIELD(struct reply, last_tokens, FIELD_ARRAY) },
    { 0 },
};

bool call_was_cut(const struct call *call)
{
    return call->finish_reason == FINISH_LENGTH || call->finish_reason == FINISH_WINDOW;
}

void calls_add(struct call *totals, const struct call *call)
{
    for (const struct field *f = call_fields; f->name; f++)
        *(int64_t *)((char *)totals + f->offset) +=
            *(const int64_t *)((const char *)call + f->offset);
}

void calls_write(const struct call *totals, struct node out)
{
    schema_write(call_fields, totals, out);
}

bool engine_configure(struct engine *engine, const struct settings *settings, struct err *e)
{
    SCOPED(node_free) struct node request = message_new("configure");
    SCOPED(json_free) yyjson_doc *reply = NULL;
    struct settings sent = *settings;
    sent.system = NULL;
    schema_write(settings_fields, &sent, put_object(request, "settings"));
    TRY(worker_call(&engine->worker, request, PREPARE_MS, &reply, e));
    json_free(&engine->description);
    engine->description = reply;
    reply = NULL;
    return true;
}

static bool read_reply(yyjson_doc *message, struct call *call, yyjson_val **last_tokens,
                       struct err *e)
{
    struct reply reply = { .call = *call };
    if (!schema_read(reply_fields, yyjson_doc_get_root(message), &reply, e)) {
        e->kind = FAILED_WORK;
        return fail_within(e, "the engine sent a bad reply");
    }
    *call = reply.call;
    *last_tokens = reply.last_tokens;
    return true;
}

bool engine_prepare(struct engine *engine, struct node request, struct call *call,
                    struct marker *tokens, struct err *e)
{
    SCOPED(json_free) yyjson_doc *reply = NULL;
    yyjson_val *last = NULL;
    TRY(worker_call(&engine->worker, request, PREPARE_MS, &reply, e));
    TRY(read_reply(reply, call, &last, e));
    SCOPED(buf_free) struct buf ids = { 0 };
    for (size_t i = 0; i < yyjson_arr_size(last) && ids.n < MARKER_MOST; i++) {
        int32_t id = yyjson_get_int(yyjson_arr_get(last, i));
        BUF_PUSH(&ids, id);
    }
    marker_set(tokens, buf_slice(&ids));
    return true;
}

/* Takes one message of an answer. With no listener its text is dropped. */
static bool take_message(struct engine *engine, const struct listener *listener, int wake,
                         struct call *call, struct err *e)
{
    SCOPED(json_free) yyjson_doc *message = NULL;
    bool received = worker_receive(&engine->worker, wake, &message, e);
    yyjson_val *root = yyjson_doc_get_root(message);
    engine->busy = !message_is(message, "generate") && !message_is(message, "error");
    TRY(received);
    if (message_is(message, "doubts")) {
        if (listener && listener->doubts)
            listener->doubts(listener->context, yyjson_obj_get(root, "list"));
        return true;
    }
    if (!engine->busy)
        return read_reply(message, call, &(yyjson_val *){ NULL }, e);
    if (!listener)
        return true;
    if (!message_is(message, "progress"))
        return listener->text(listener->context, message_is(message, "reasoning"),
                              json_slice(root, "text"), e);
    if (listener->reading)
        listener->reading(listener->context, (uint64_t)json_int(root, "done"),
                          (uint64_t)call->input_tokens);
    return true;
}

static void cancel(struct engine *engine, struct call *call)
{
    struct err ignored;
    SCOPED(node_free) struct node request = message_new("cancel");
    int64_t deadline = monotonic_us() + CANCEL_MS * 1000LL;
    bool heard = worker_send(&engine->worker, request, &ignored);
    while (heard && engine->busy && monotonic_us() < deadline)
        heard = channel_is_ready(&engine->worker.channel, CANCEL_MS) &&
                take_message(engine, NULL, -1, call, &ignored);
}

static bool share_cores(struct engine *engine, int64_t *threads, struct err *e)
{
    int64_t share = engine_share_of_threads(engine);
    if (share == *threads)
        return true;
    SCOPED(node_free) struct node request = message_new("threads");
    put_int(request, "count", *threads = share);
    return worker_send(&engine->worker, request, e);
}

bool engine_generate(struct engine *engine, struct node request, const struct listener *listener,
                     int wake, struct call *call, struct err *e)
{
    int64_t threads = 0;
    engine_count_working(1);
    bool going = engine->busy =
        share_cores(engine, &threads, e) && worker_send(&engine->worker, request, e);
    while (going && engine->busy)
        going = share_cores(engine, &threads, e) && take_message(engine, listener, wake, call, e);
    engine_count_working(-1);
    if (engine->busy)
        cancel(engine, call);
    if (!going)
        call->finish_reason = FINISH_CANCELLED;
    return going;
}
