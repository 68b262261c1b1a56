#include "proxy/answer.h"

#include "proxy/lenient.h"

enum { UNKNOWN = -1 };
/* No model counts so far, and sums and shares of such counts cannot overflow. */
static const int64_t most_tokens = INT32_MAX;

/* In a stream the last value of each field counts. */
struct reading {
    struct answer answer;
    int64_t total, cache_written, thoughts;
};

static void take_count(yyjson_val *object, const char *key, int64_t *out)
{
    yyjson_val *value = yyjson_obj_get(object, key);
    double count = yyjson_get_num(value);
    if (yyjson_is_num(value) && count >= 0 && count <= (double)most_tokens)
        *out = (int64_t)count;
}

static bool take_reason(yyjson_val *object, const char *key, struct answer *a)
{
    TRY(json_slice(object, key).n);
    a->finish_reason = label_of(json_slice(object, key), "other");
    return true;
}

/* Of several choices, in a stream that has them in any order. */
static yyjson_val *first_choice(yyjson_val *list)
{
    size_t i, n;
    yyjson_val *choice;
    yyjson_arr_foreach (list, i, n, choice)
        if (!json_int(choice, "index"))
            return choice;
    return NULL;
}

static void read_chat_usage(struct reading *r, yyjson_val *usage)
{
    take_count(usage, "prompt_tokens", &r->answer.input_tokens);
    take_count(usage, "completion_tokens", &r->answer.output_tokens);
    take_count(usage, "total_tokens", &r->total);
    take_count(usage, "cached_tokens", &r->answer.cached_tokens);
    take_count(usage, "num_cached_tokens", &r->answer.cached_tokens);
    take_count(usage, "prompt_cache_hit_tokens", &r->answer.cached_tokens);
    take_count(yyjson_obj_get(usage, "prompt_tokens_details"), "cached_tokens",
               &r->answer.cached_tokens);
}

static void read_chat(struct reading *r, yyjson_val *event)
{
    yyjson_val *choices = yyjson_obj_get(event, "choices"), *choice = first_choice(choices);
    r->answer.is_known |= yyjson_is_arr(choices);
    r->answer.is_finished |=
        take_reason(choice, "finish_reason", &r->answer) || yyjson_obj_get(choice, "message");
    read_chat_usage(r, yyjson_obj_get(choice, "usage"));
    read_chat_usage(r, yyjson_obj_get(yyjson_obj_get(event, "x_groq"), "usage"));
    read_chat_usage(r, yyjson_obj_get(event, "usage"));
}

static void read_responses(struct reading *r, yyjson_val *event)
{
    struct answer *a = &r->answer;
    yyjson_val *wrapped = yyjson_obj_get(event, "response");
    a->is_known |= slice_starts(json_slice(event, "type"), slice_of("response."));
    if (!wrapped && (json_text(event, "type") ||
                     !(json_text(event, "status") || yyjson_obj_get(event, "output"))))
        return;
    yyjson_val *response = wrapped ? wrapped : event, *usage = yyjson_obj_get(response, "usage");
    const char *status = (const char *)json_slice(response, "status").p;
    a->is_known = true;
    a->is_finished =
        !wrapped || (strcmp(status, "in_progress") != 0 && strcmp(status, "queued") != 0);
    a->has_error |= !strcmp(status, "failed");
    a->id = label_of(json_slice(response, "id"), "");
    if (!take_reason(yyjson_obj_get(response, "incomplete_details"), "reason", a))
        take_reason(response, "status", a);
    take_count(usage, "input_tokens", &a->input_tokens);
    take_count(usage, "output_tokens", &a->output_tokens);
    take_count(yyjson_obj_get(usage, "input_tokens_details"), "cached_tokens", &a->cached_tokens);
}

static void read_anthropic(struct reading *r, yyjson_val *event)
{
    struct answer *a = &r->answer;
    yyjson_val *started = yyjson_obj_get(event, "message");
    yyjson_val *message = yyjson_is_obj(started) ? started : event;
    yyjson_val *usage = yyjson_obj_get(message, "usage");
    a->is_known |= slice_starts(json_slice(event, "type"), slice_of("message")) || usage;
    a->is_finished |= take_reason(message, "stop_reason", a) ||
                      take_reason(yyjson_obj_get(event, "delta"), "stop_reason", a) ||
                      yyjson_equals_str(yyjson_obj_get(event, "type"), "message_stop") ||
                      yyjson_equals_str(yyjson_obj_get(event, "type"), "message");
    take_count(usage, "input_tokens", &a->input_tokens);
    take_count(usage, "cache_read_input_tokens", &a->cached_tokens);
    take_count(usage, "cache_creation_input_tokens", &r->cache_written);
    take_count(usage, "output_tokens", &a->output_tokens);
}

static void read_gemini(struct reading *r, yyjson_val *event)
{
    struct answer *a = &r->answer;
    event = yyjson_obj_get(event, "response") ? yyjson_obj_get(event, "response") : event;
    yyjson_val *usage = yyjson_obj_get(event, "usageMetadata"),
               *candidates = yyjson_obj_get(event, "candidates");
    bool was_blocked = json_text(yyjson_obj_get(event, "promptFeedback"), "blockReason");
    a->is_known |= usage || candidates || was_blocked;
    a->is_finished |= take_reason(first_choice(candidates), "finishReason", a) || was_blocked;
    take_count(usage, "promptTokenCount", &a->input_tokens);
    take_count(usage, "cachedContentTokenCount", &a->cached_tokens);
    take_count(usage, "candidatesTokenCount", &a->output_tokens);
    take_count(usage, "thoughtsTokenCount", &r->thoughts);
}

static void take_nanoseconds(yyjson_val *event, const char *key, int64_t *us)
{
    if (json_int(event, key) > 0)
        *us = json_int(event, key) / 1000;
}

static void read_ollama(struct reading *r, yyjson_val *event)
{
    struct answer *a = &r->answer;
    a->is_known |= yyjson_is_bool(yyjson_obj_get(event, "done"));
    a->is_finished |= json_bool(event, "done");
    take_reason(event, "done_reason", a);
    take_count(event, "prompt_eval_count", &a->input_tokens);
    take_count(event, "eval_count", &a->output_tokens);
    take_nanoseconds(event, "prompt_eval_duration", &a->prompt_us);
    take_nanoseconds(event, "eval_duration", &a->generation_us);
}

static const struct dialect {
    void (*read)(struct reading *r, yyjson_val *event);
    const char *cut_when[2];
} dialects[PROTOCOLS] = {
    [PROTOCOL_CHAT] = { read_chat, { "length", "model_length" } },
    [PROTOCOL_RESPONSES] = { read_responses, { "max_output_tokens", "max_tokens" } },
    [PROTOCOL_ANTHROPIC] = { read_anthropic, { "max_tokens", "model_context_window_exceeded" } },
    [PROTOCOL_GEMINI] = { read_gemini, { "MAX_TOKENS" } },
    [PROTOCOL_OLLAMA_CHAT] = { read_ollama, { "length" } },
    [PROTOCOL_OLLAMA_GENERATE] = { read_ollama, { "length" } },
};

struct visit {
    const struct dialect *dialect;
    struct reading reading;
};

static void read_event(void *context, yyjson_val *event)
{
    struct visit *v = context;
    yyjson_val *error = yyjson_obj_get(event, "error");
    v->reading.answer.has_error |=
        yyjson_get_len(error) > 0 || yyjson_equals_str(yyjson_obj_get(event, "type"), "error");
    v->dialect->read(&v->reading, event);
}

static int64_t sum(int64_t a, int64_t b)
{
    return a < 0 ? b : b < 0 ? a : a + b;
}

struct answer answer_read(enum protocol protocol, struct slice body)
{
    struct visit v = { &dialects[protocol],
                       { { UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, .generation_us = UNKNOWN },
                         UNKNOWN,
                         UNKNOWN,
                         UNKNOWN } };
    struct answer *a = &v.reading.answer;
    lenient_each(body, read_event, &v);
    const struct slice done = slice_of("[DONE]"), all = slice_trim(body);
    a->is_finished |= all.n >= done.n && slice_equal(slice_from(all, all.n - done.n), done);
    if (protocol == PROTOCOL_ANTHROPIC)
        a->input_tokens = sum(a->input_tokens, sum(a->cached_tokens, v.reading.cache_written));
    a->output_tokens = sum(a->output_tokens, v.reading.thoughts);
    /* Some providers count reasoning in the total alone. */
    if (a->input_tokens >= 0 && v.reading.total > a->input_tokens)
        a->output_tokens = v.reading.total - a->input_tokens;
    for (size_t i = 0; i < COUNT(v.dialect->cut_when) && v.dialect->cut_when[i]; i++)
        a->was_cut |= !strcmp(a->finish_reason.text, v.dialect->cut_when[i]);
    return *a;
}
