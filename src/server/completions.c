/* OpenAI's chat completions: each request is a private session. */
#include "server/hosted.h"
#include "server/openai.h"
#include "server/routes.h"
#include "session/reply.h"

enum { MOST_STOP_TEXTS = 16 };

struct completion {
    struct request *request;
    struct hosted hosted;
    int64_t created, max_completion_tokens;
    bool stream, wants_usage;
    const char *model;
    struct settings settings;
    struct call call;
};

static const struct field completion_fields[] = {
    { FIELD(struct completion, model, FIELD_TEXT) },
    { FIELD(struct completion, stream, FIELD_BOOL) },
    { FIELD(struct completion, max_completion_tokens, FIELD_INT), .min = 1, .max = INT32_MAX },
    { FIELD(struct completion, settings, FIELD_GROUP), .group = answer_fields },
    { 0 },
};

/* The messages as turns. The last has no answer yet. */
struct messages {
    struct transcript transcript;
    bool has_system;
    const char *stops[MOST_STOP_TEXTS + 1];
};

static void messages_free(struct messages *m)
{
    transcript_free(&m->transcript);
}

static bool add_content(struct buf *out, yyjson_val *content, struct err *e)
{
    size_t i, n;
    yyjson_val *part;
    if (yyjson_is_str(content)) {
        buf_add_text(out, out->n ? "\n\n" : "");
        buf_add(out, (struct slice){ (const uint8_t *)yyjson_get_str(content),
                                     yyjson_get_len(content) });
        return true;
    }
    yyjson_arr_foreach (content, i, n, part) {
        if (!slice_equal(json_slice(part, "type"), slice_of("text")) || !json_text(part, "text"))
            return fail_setup(
                e, "messages may hold only text: images, audio and files are not supported");
        TRY(add_content(out, yyjson_obj_get(part, "text"), e));
    }
    return yyjson_is_arr(content) ||
           fail_setup(e, "each of the messages needs content that is text or a list");
}

static bool read_messages(yyjson_val *list, struct messages *out, struct err *e)
{
    struct transcript *t = &out->transcript;
    size_t i, n;
    yyjson_val *message;
    bool answered = true;
    yyjson_arr_foreach (list, i, n, message) {
        const char *role = (const char *)json_slice(message, "role").p;
        bool is_system = !strcmp(role, "system") || !strcmp(role, "developer"),
             is_user = !strcmp(role, "user");
        if ((!is_system && !is_user && strcmp(role, "assistant") != 0) ||
            yyjson_arr_size(yyjson_obj_get(message, "tool_calls")))
            return fail_setup(e, "the roles of messages must be system, developer, user or "
                                 "assistant, without tool_calls");
        if (!is_system && (!t->count || (is_user && answered)))
            transcript_add(t, slice_of(""), slice_of(""));
        TRY(add_content(is_system ? &t->system
                        : is_user ? &t->turns[t->count - 1].prompt
                                  : &t->turns[t->count - 1].answer,
                        yyjson_obj_get(message, "content"), e));
        out->has_system |= is_system;
        answered = is_system ? answered : !is_user;
    }
    return !answered || fail_setup(e, "messages must be a list that ends with one from the user");
}

static bool read_stops(yyjson_val *stop, struct messages *out, struct err *e)
{
    bool is_list = yyjson_is_arr(stop);
    size_t count = is_list ? yyjson_arr_size(stop) : stop && !yyjson_is_null(stop);
    for (size_t i = 0; i < count; i++)
        if (count > MOST_STOP_TEXTS ||
            !(out->stops[i] = yyjson_get_str(is_list ? yyjson_arr_get(stop, i) : stop)))
            return fail_setup(e, "stop must be text, or a list of up to %d texts", MOST_STOP_TEXTS);
    return true;
}

/* Open WebUI offers its own tools with every message, unasked, and its clock is among them.
 * Its user expects an answer, where any other client that offers tools expects calls. */
static bool check_tools(yyjson_val *body, struct err *e)
{
    yyjson_val *tools = yyjson_obj_get(body, "tools");
    bool is_empty =
        !tools || yyjson_is_null(tools) || (yyjson_is_arr(tools) && !yyjson_arr_size(tools));
    size_t i, n;
    yyjson_val *tool;
    yyjson_arr_foreach (tools, i, n, tool)
        if (yyjson_equals_str(yyjson_ptr_get(tool, "/function/name"), "get_current_timestamp"))
            return true;
    return is_empty || yyjson_equals_str(yyjson_obj_get(body, "tool_choice"), "none") ||
           openai_refuse("tools", e);
}

static struct node new_object(const struct completion *c)
{
    struct node object = node_new();
    put_format(object, "id", "chatcmpl-%s", c->hosted.id.text);
    put_text(object, "object", c->stream ? "chat.completion.chunk" : "chat.completion");
    put_int(object, "created", c->created);
    put_text(object, "model", c->hosted.model.id);
    return object;
}

/* Returns the message, or its delta. */
static struct node put_choice(const struct completion *c, struct node object, bool is_last)
{
    struct node choice = put_object(put_array(object, "choices"), NULL);
    put_int(choice, "index", 0);
    struct node message = put_object(choice, c->stream ? "delta" : "message");
    put_text(choice, "finish_reason", !is_last ? NULL : call_was_cut(&c->call) ? "length" : "stop");
    if (!c->request->is_streaming)
        put_text(message, "role", "assistant");
    return message;
}

static bool send_delta(void *context, bool is_reasoning, struct slice text, struct err *e)
{
    const struct completion *c = context;
    SCOPED(node_free) struct node chunk = new_object(c);
    put_slice(put_choice(c, chunk, false), is_reasoning ? "reasoning_content" : "content", text);
    return http_send_event(c->request, chunk, e);
}

static bool answer(struct completion *c, struct slice prompt, struct err *e)
{
    struct request *r = c->request;
    SCOPED(whole_answer_free) struct whole_answer whole = { 0 };
    const struct listener listener = { c->stream ? (void *)c : &whole,
                                       .text = c->stream ? send_delta : whole_answer_add };
    TRY(session_ask(c->hosted.session, prompt, &listener, r->wake, &c->call, e));
    if (c->stream)
        return r->is_streaming || send_delta(c, false, slice_of(""), e);
    SCOPED(node_free) struct node half = new_object(c);
    struct node message = put_choice(c, half, true);
    put_slice(message, "content", buf_slice(&whole.answer));
    if (whole.reasoning.n)
        put_slice(message, "reasoning_content", buf_slice(&whole.reasoning));
    return http_send_half(r, half, e);
}

static bool converse(struct completion *c, struct err *e)
{
    struct request *r = c->request;
    SCOPED(json_free) yyjson_doc *kept = NULL;
    SCOPED(messages_free) struct messages m = { 0 };
    TRY(hosted_choose_model(r, &c->hosted, json_text(r->json, "model"), e));
    c->settings = c->hosted.model.settings;
    /* The config's limits are for chats whose history is kept here. This client chooses its own. */
    c->settings.chat_context_token_budget = default_settings.chat_context_token_budget;
    c->settings.chat_context_turn_limit = default_settings.chat_context_turn_limit;
    TRY(openai_read(r->json, completion_fields,
                    (const char *[]){ "messages", "stop", "stream_options", "tools", NULL }, c,
                    &kept, e) &&
        check_tools(r->json, e) && read_messages(yyjson_obj_get(r->json, "messages"), &m, e) &&
        read_stops(yyjson_obj_get(r->json, "stop"), &m, e));
    c->wants_usage = json_bool(yyjson_obj_get(r->json, "stream_options"), "include_usage");
    c->settings.max_tokens =
        c->max_completion_tokens ? c->max_completion_tokens : c->settings.max_tokens;
    c->settings.system = m.has_system ? buf_text(&m.transcript.system) : c->settings.system;
    c->hosted.model.settings = c->settings;
    TRY(hosted_start(
        r, &c->hosted,
        &(struct order){ .mode = MODE_SECURE, .keeps_history = true, .stops = m.stops }, e));
    const struct turn *turn = m.transcript.turns;
    for (; turn + 1 < m.transcript.turns + m.transcript.count; turn++)
        TRY(session_recall(c->hosted.session, buf_slice(&turn->prompt), buf_slice(&turn->answer),
                           e));
    return answer(c, buf_slice(&turn->prompt), e);
}

static void put_usage(const struct call *call, struct node object)
{
    struct node usage = put_object(object, "usage");
    put_int(usage, "prompt_tokens", call->input_tokens);
    put_int(usage, "completion_tokens", call->output_tokens);
    put_int(usage, "total_tokens", call->input_tokens + call->output_tokens);
}

bool route_openai_completions(struct request *r, struct err *e)
{
    struct completion c = { r, .created = wall_ms() / 1000 };
    SCOPED(json_free) yyjson_doc *report = NULL;
    bool done = hosted_conclude(r, &c.hosted, converse(&c, e), &report, e);
    SCOPED(hosted_free) struct hosted ended = c.hosted;
    TRY(r->is_streaming);
    SCOPED(node_free)
    struct node last = c.stream && done ? new_object(&c) : node_new(), totals = new_object(&c);
    struct node privacy = put_object(last, "tacet");
    put_text(privacy, "session_id", ended.id.text);
    put_text(privacy, "verdict", json_text(yyjson_doc_get_root(report), "verdict"));
    if (!done)
        openai_put_error(http_status_of(e), e->text, last);
    put_usage(&c.call, c.stream ? totals : last);
    if (!c.stream)
        return http_send_half(r, last, e);
    if (done)
        put_choice(&c, last, true);
    put_array(totals, "choices");
    return http_send_event(r, last, e) &&
           (!done || !c.wants_usage || http_send_event(r, totals, e)) &&
           http_send(r, NULL, slice_of("data: [DONE]\n\n"), e);
}
