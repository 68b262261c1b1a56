#include "proxy/tap.h"

#include "context/health.h"
#include "proxy/prompt.h"

struct tap *tap_new(struct endpoint endpoint, const char *provider)
{
    struct tap *t = must_have(calloc(1, sizeof *t));
    t->endpoint = endpoint;
    t->provider = *provider ? provider : protocols[endpoint.protocol].provider;
    t->started_ms = wall_ms();
    t->first_byte_us = -1;
    t->halves[HALF_REQUEST].tap = t->halves[HALF_REPLY].tap = t;
    t->halves[HALF_REPLY].kind = HALF_REPLY;
    return t;
}

/* Under a key of its own, so that it matches no block with the same text. */
static struct hash hash_name(struct hash key, struct slice name)
{
    return hash_keyed(hash_keyed(key, slice_of("names")), name);
}

struct uuid session_id_of(struct hash key, struct slice name)
{
    return uuid_of(hash_name(key, name).bytes);
}

static uint64_t mark_of(struct hash key, struct slice id)
{
    uint64_t mark = 0;
    if (id.n)
        memcpy(&mark, hash_name(key, id).bytes, sizeof mark);
    return mark;
}

static void analyse_request(struct tap *t, const struct analysis *how)
{
    SCOPED(prompt_free) struct prompt prompt = { 0 };
    struct copy *copy = &t->halves[HALF_REQUEST].copy;
    struct context *context = &prompt.context;
    if (!prompt_read(&prompt, &t->endpoint,
                     copy->unread ? slice_of("") : buf_slice(&copy->bytes))) {
        copy->unread = copy->unread ? copy->unread : context->count ? "too_large" : "not_json";
        *context = (struct context){ .model = prompt.model.text, .token_source = "none" };
    }
    context->provider = t->provider;
    if (!context->window && !copy->unread)
        context->window =
            how->window ? how->window : window_of(how->context_windows, context->model);
    (void)!profile_make(&t->profile, t->keyed.key, how->memo, context,
                        &(struct err){ 0 }); /* It fits. */
    put_text(t->profile.record, "protocol", protocols[t->endpoint.protocol].name);
    put_text(t->profile.record, "recording", t->keyed.recording.text);
    put_int(t->profile.record, "started_ms", t->started_ms);
    if (copy->unread)
        put_text(t->profile.record, "unread", copy->unread);
    if (!t->binding && prompt.conversation.n) {
        t->binding = "client";
        buf_add(&t->session_name, prompt.conversation);
    }
    if (t->binding)
        t->session = session_id_of(t->keyed.key, buf_slice(&t->session_name));
    buf_free(&t->session_name);
    t->previous_reply = mark_of(t->keyed.key, prompt.previous_reply);
    t->streams = prompt.streams;
    for (size_t i = 0; i < context->count; i++)
        if (!block_is(&context->blocks[i], NULL, "thinking") &&
            !block_is(&context->blocks[i], NULL, "image"))
            t->visible_tokens += block_estimate(&context->blocks[i]);
}

void tap_analyse(struct half *half, const struct analysis *how)
{
    struct tap *t = half->tap;
    copy_decode(&half->copy);
    if (how->keeps_content || half->kind == HALF_REPLY)
        half->hash = hex_of(hash_content(t->keyed.key, buf_slice(&half->copy.bytes), NULL));
    if (half->kind == HALF_REQUEST) {
        analyse_request(t, how);
    } else {
        t->answer = answer_read(t->endpoint.protocol, buf_slice(&half->copy.bytes));
        t->reply_id = mark_of(t->keyed.key, slice_of(t->answer.id.text));
        t->answer.id = (struct label){ 0 };
    }
    if (!how->keeps_content)
        copy_free(&half->copy);
}

/* A client may leave as soon as it has read the last event, before the reply's framing ends. */
static const char *error_of(const struct tap *t)
{
    const struct answer *a = &t->answer;
    const char *unread = t->halves[HALF_REPLY].copy.unread;
    if (t->http_status >= 300)
        return "http_status";
    if (a->has_error)
        return "in_reply";
    if (t->failure)
        return t->was_cancelled && a->is_finished ? NULL : t->failure;
    return unread ? unread : !a->is_known ? "not_protocol" : a->is_finished ? NULL : "unfinished";
}

struct outcome tap_outcome(const struct tap *t, struct node record)
{
    const struct answer *a = &t->answer;
    const char *error = error_of(t);
    put_text(record, "error", error);
    health_put_count(record, "http_status", t->http_status ? (int64_t)t->http_status : -1);
    put_text(record, "reply_hash", t->halves[HALF_REPLY].hash.text);
    return (struct outcome){
        .status = !error                                    ? "ok"
                  : t->was_cancelled && error == t->failure ? "cancelled"
                                                            : "error",
        .finish_reason = *a->finish_reason.text ? a->finish_reason.text : NULL,
        .input_tokens = a->input_tokens,
        .cached_tokens = a->cached_tokens,
        .output_tokens = a->output_tokens,
        .prompt_us = a->prompt_us,
        .generation_us = a->generation_us,
        .reply_was_cut = a->was_cut,
        .came_whole = !t->streams,
    };
}

void tap_free(struct tap *t)
{
    copy_free(&t->halves[HALF_REQUEST].copy);
    copy_free(&t->halves[HALF_REPLY].copy);
    buf_free(&t->session_name);
    profile_free(&t->profile);
    free(t);
}
