/* The chat role. Each request but "threads" gets one reply of the same type, or an error; see
 * architecture.md. */
#include "engine/chat.h"

#include "engine/buffers.h"
#include "engine/history.h"
#include "engine/roles.h"
#include "os/evidence.h"

bool chat_open_context(struct chat *chat, struct err *e)
{
    if (chat->loaded.context)
        return true;
    struct llama_context_params params = llama_context_default_params();
    params.n_batch = params.n_ubatch = PROMPT_BATCH;
    params.abort_callback = chat_is_cancelled;
    params.abort_callback_data = chat;
    TRY(loader_make_context(&chat->plan, params, &chat->loaded, e));
    if (!llama_get_memory(chat->loaded.context) || llama_model_has_encoder(chat->loaded.model))
        return fail_setup(e, "%s is an embedding or encoder model, which cannot chat",
                          chat->plan.model);
    generator_open(&chat->generator, &chat->loaded, &chat->plan.settings);
    return true;
}

static bool on_configure(struct chat *chat, yyjson_val *request, struct node reply, struct err *e)
{
    struct settings *settings = &chat->plan.settings;
    TRY(schema_read(settings_fields, yyjson_obj_get(request, "settings"), settings, e));
    settings->threads = llama_n_threads(chat->loaded.context);
    TRY(template_open(&chat->template, chat->loaded.model, settings->chat_template, e));
    generator_open(&chat->generator, &chat->loaded, settings);
    loader_describe(&chat->loaded, reply);
    put_text(reply, "template", template_name(&chat->template));
    put_slice(reply, "default_system", template_default_system(&chat->template));
    return true;
}

static bool on_threads(struct chat *chat, yyjson_val *request, struct node reply, struct err *e)
{
    (void)reply, (void)e;
    chat->threads = (int32_t)json_int(request, "count");
    return true;
}

static bool on_prepare(struct chat *chat, yyjson_val *request, struct node reply, struct err *e)
{
    struct fitted fitted;
    TRY(chat_open_context(chat, e));
    TRY(history_fit(&chat->template, &chat->plan.settings, chat->loaded.window,
                    yyjson_obj_get(request, "messages"), &chat->prompt, &fitted, e));
    chat->opening_tokens = tokens_count(&chat->prompt);
    if (json_slice(request, "opening").n)
        tokens_add_text(&chat->prompt, chat->loaded.vocab, json_slice(request, "opening"), false);
    chat->opening_tokens = tokens_count(&chat->prompt) - chat->opening_tokens;
    if (tokens_count(&chat->prompt) >= chat->loaded.window)
        return fail_setup(e, "the prompt and the start of the answer do not fit the window");
    size_t count = tokens_count(&chat->prompt), tail = MARKER_MOST / sizeof(llama_token);
    put_int(reply, "input_tokens", (int64_t)count);
    put_int(reply, "cached_tokens", (int64_t)generator_rewind(&chat->generator, &chat->prompt));
    put_int(reply, "system_tokens", (int64_t)fitted.system_tokens);
    put_int(reply, "dropped_turns", (int64_t)fitted.dropped_turns);
    struct node last = put_array(reply, "last_tokens");
    for (size_t i = count > tail ? count - tail : 0; i < count; i++)
        put_int(last, NULL, *tokens_at(&chat->prompt, i));
    return true;
}

static bool on_scan(struct chat *chat, yyjson_val *request, struct node reply, struct err *e)
{
    (void)chat, (void)e;
    evidence_scan_here(request, reply);
    buffers_describe(put_array(reply, "buffers"));
    return true;
}

static bool on_clear(struct chat *chat, yyjson_val *request, struct node reply, struct err *e)
{
    (void)request, (void)e;
    if (chat->loaded.gpu && chat->loaded.context) {
        llama_synchronize(chat->loaded.context);
        buffers_clear_devices();
    }
    buffers_report(put_object(reply, "device"));
    return true;
}

static const struct request {
    const char *type;
    bool (*handle)(struct chat *chat, yyjson_val *request, struct node reply, struct err *e);
} requests[] = {
    { "configure", on_configure }, { "threads", on_threads },   { "stage", chat_try_stage },
    { "prepare", on_prepare },     { "generate", chat_answer }, { "scan", on_scan },
    { "clear", on_clear },
};

/* Anything else, such as a "cancel" that came too late, needs no reply. */
static bool handle(struct chat *chat, yyjson_doc **request, struct err *e)
{
    for (const struct request *r = requests; r < requests + COUNT(requests); r++) {
        if (!message_is(*request, r->type))
            continue;
        SCOPED(node_free) struct node reply = message_new(r->type);
        bool handled = r->handle(chat, yyjson_doc_get_root(*request), reply, e);
        yyjson_doc **kept = r->handle == on_prepare     ? &chat->request
                            : r->handle == on_configure ? &chat->configuration
                                                        : NULL;
        if (kept) {
            json_free(kept);
            *kept = *request;
            *request = NULL;
        }
        if (!handled)
            message_put_error(reply, e);
        return r->handle == on_threads || channel_send(chat->channel, reply, e);
    }
    return true;
}

bool role_chat(struct channel *channel, yyjson_val *plan, struct err *e)
{
    static struct chat chat;
    chat = (struct chat){ channel, .plan.settings = default_settings };
    TRY(schema_read(load_plan_fields, plan, &chat.plan, e));
    TRY(loader_open(&chat.plan, &chat.loaded, e));
    TRY(chat_open_context(&chat, e));

    SCOPED(node_free) struct node ready = message_new("ready");
    loader_describe(&chat.loaded, ready);
    for (bool connected = channel_send(channel, ready, e); connected;) {
        SCOPED(json_free) yyjson_doc *request = NULL;
        connected = channel_receive(channel, -1, &request, e) && handle(&chat, &request, e);
    }
    /* The controller hangs up when it has finished, and when it is killed. */
    return on_clear(&chat, NULL, ready, e);
}
