#include "context/otlp.h"

#include <inttypes.h>

#include "ledger/hash.h"

enum { TRACE_DIGITS = 32, SPAN_DIGITS = 16, KIND_CLIENT = 3, STATUS_ERROR = 2 };

static struct node put_attribute(struct node list, const char *key)
{
    struct node attribute = put_object(list, NULL);
    put_text(attribute, "key", key);
    return put_object(attribute, "value");
}

static void put_value(struct node out, yyjson_val *value)
{
    if (yyjson_is_bool(value))
        put_bool(out, "boolValue", yyjson_get_bool(value));
    else if (yyjson_is_int(value))
        put_format(out, "intValue", "%" PRId64, yyjson_get_sint(value));
    else
        put_text(out, "stringValue", yyjson_get_str(value));
}

struct node otlp_begin(struct node request)
{
    struct node resource = put_object(put_array(request, "resourceSpans"), NULL);
    put_text(
        put_attribute(put_array(put_object(resource, "resource"), "attributes"), "service.name"),
        "stringValue", "tacet");
    struct node spans = put_object(put_array(resource, "scopeSpans"), NULL),
                scope = put_object(spans, "scope");
    put_text(scope, "name", "tacet");
    put_text(scope, "version", TACET_VERSION);
    return put_array(spans, "spans");
}

/* A UUID is its own digits. */
static void put_id(struct node span, const char *key, struct slice id, size_t digits)
{
    struct hex hex = { 0 };
    size_t n = 0;
    for (size_t i = 0; i < id.n && n < HASH_DIGITS; i++)
        if (id.p[i] != '-')
            hex.text[n++] = (char)id.p[i];
    if (n != TRACE_DIGITS || strspn(hex.text, "0123456789abcdef") != n)
        hex = hex_of(hash_of(id));
    put_slice(span, key, (struct slice){ (const uint8_t *)hex.text, digits });
}

static void put_attributes(struct node list, yyjson_val *call)
{
    static const struct {
        const char *name, *pointer;
    } attributes[] = {
        { "gen_ai.request.model", "/model" },
        { "gen_ai.conversation.id", "/session" },
        { "gen_ai.usage.input_tokens", "/usage/input_tokens" },
        { "gen_ai.usage.output_tokens", "/usage/output_tokens" },
        { "gen_ai.usage.cache_read.input_tokens", "/usage/cached_tokens" },
        { "http.response.status_code", "/http_status" },
        { "tacet.seq", "/seq" },
        { "tacet.snapshot_id", "/snapshot_id" },
        { "tacet.skeleton_hash", "/skeleton_hash" },
        { "tacet.context_window", "/context_window" },
        { "tacet.health.pressure", "/health/pressure" },
        { "tacet.health.cache_hit", "/health/cache_hit" },
        { "tacet.health.drift", "/health/drift" },
        { "tacet.health.repetition", "/health/repetition" },
        { "tacet.health.truncation", "/health/truncation" },
    };
    for (size_t i = 0; i < COUNT(attributes); i++) {
        yyjson_val *value = yyjson_ptr_get(call, attributes[i].pointer);
        if (value && !yyjson_is_null(value))
            put_value(put_attribute(list, attributes[i].name), value);
    }
    if (json_text(call, "finish_reason")) {
        struct node array =
            put_object(put_attribute(list, "gen_ai.response.finish_reasons"), "arrayValue");
        put_value(put_object(put_array(array, "values"), NULL),
                  yyjson_obj_get(call, "finish_reason"));
    }
}

static void put_events(struct node span, yyjson_val *call, const char *time)
{
    struct node events = put_array(span, "events");
    yyjson_val *const lists[] = { yyjson_ptr_get(call, "/health/events"),
                                  yyjson_obj_get(call, "findings") };
    for (size_t list = 0, i, n; list < COUNT(lists); list++) {
        yyjson_val *item;
        yyjson_arr_foreach (lists[list], i, n, item) {
            struct node event = put_object(events, NULL);
            put_text(event, "timeUnixNano", time);
            put_text(event, "name", list ? json_text(item, "kind") : yyjson_get_str(item));
        }
    }
}

void otlp_add_span(struct node spans, yyjson_val *call)
{
    yyjson_val *timing = yyjson_obj_get(call, "timing");
    const char *provider = (const char *)json_slice(call, "provider").p,
               *protocol = (const char *)json_slice(call, "protocol").p,
               *status = json_text(call, "status"), *error = json_text(call, "error");
    const char *operation = !strcmp(protocol, "gemini")            ? "generate_content"
                            : !strcmp(protocol, "ollama-generate") ? "text_completion"
                                                                   : "chat";
    int64_t start_us = json_int(call, "time_ms") * 1000, total_us = json_int(timing, "total_us");
    total_us =
        total_us ? total_us : json_int(timing, "prompt_us") + json_int(timing, "generation_us");
    SCOPED(free_scoped) char *start = text_format("%" PRId64 "000", start_us);
    struct node span = put_object(spans, NULL);
    put_id(span, "traceId", json_slice(call, "session"), TRACE_DIGITS);
    put_id(span, "spanId", json_slice(call, "snapshot_id"), SPAN_DIGITS);
    put_format(span, "name", "%s %s", operation, json_slice(call, "model").p);
    put_int(span, "kind", KIND_CLIENT);
    put_text(span, "startTimeUnixNano", start);
    put_format(span, "endTimeUnixNano", "%" PRId64 "000", start_us + total_us);
    struct node list = put_array(span, "attributes");
    put_text(put_attribute(list, "gen_ai.operation.name"), "stringValue", operation);
    put_text(put_attribute(list, "gen_ai.provider.name"), "stringValue",
             strcmp(provider, "gemini") ? provider : "gcp.gemini");
    put_attributes(list, call);
    put_events(span, call, start);
    if (status && !strcmp(status, "ok"))
        return;
    put_text(put_attribute(list, "error.type"), "stringValue",
             error    ? error
             : status ? status
                      : "unanswered");
    put_int(put_object(span, "status"), "code", STATUS_ERROR);
}
