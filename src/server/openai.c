#include "server/openai.h"

#include "server/routes.h"

/* `neutral` lists the values, as JSON, that leave the answer as it is; NULL means any. */
static const struct {
    const char *name, *neutral;
} unsupported[] = {
    { "user", NULL },
    { "metadata", NULL },
    { "store", NULL },
    { "service_tier", NULL },
    { "prediction", NULL },
    { "safety_identifier", NULL },
    { "prompt_cache_key", NULL },
    { "prompt_cache_retention", NULL },
    { "parallel_tool_calls", NULL },
    { "keep_alive", NULL },
    { "n", "[1]" },
    { "logprobs", "[false]" },
    { "top_logprobs", "[0]" },
    { "logit_bias", "[{}]" },
    { "functions", "[[]]" },
    { "tool_choice", "[\"none\",\"auto\"]" },
    { "function_call", "[\"none\",\"auto\"]" },
    { "modalities", "[[\"text\"]]" },
    { "response_format", "[{\"type\":\"text\"}]" },
    { "verbosity", "[\"medium\"]" },
};

static bool is_among(yyjson_val *value, const char *list)
{
    SCOPED(json_free) yyjson_doc *doc = yyjson_read(list, strlen(list), 0);
    size_t i, n;
    yyjson_val *item;
    yyjson_arr_foreach (yyjson_doc_get_root(doc), i, n, item)
        if (yyjson_equals(item, value))
            return true;
    return false;
}

static bool is_passed_over(yyjson_val *key, yyjson_val *value, const char *const *loose)
{
    for (; *loose; loose++)
        if (yyjson_equals_str(key, *loose))
            return true;
    for (size_t i = 0; i < COUNT(unsupported); i++)
        if (yyjson_equals_str(key, unsupported[i].name))
            return !unsupported[i].neutral || yyjson_is_null(value) ||
                   is_among(value, unsupported[i].neutral);
    return yyjson_is_null(value);
}

bool openai_refuse(const char *parameter, struct err *e)
{
    return fail_setup(e, "the parameter '%.80s' is not supported, and would change the answer",
                      parameter);
}

bool openai_read(yyjson_val *body, const struct field *fields, const char *const *loose,
                 void *target, yyjson_doc **kept, struct err *e)
{
    SCOPED(node_free) struct node honoured = node_new();
    size_t i, n;
    yyjson_val *key, *value;
    yyjson_obj_foreach (body, i, n, key, value) {
        if (is_passed_over(key, value, loose))
            continue;
        if (!schema_has(fields, yyjson_get_str(key)))
            return openai_refuse(yyjson_get_str(key), e);
        if (yyjson_is_ctn(value))
            return fail_setup(e, "%s must not be a list or an object", yyjson_get_str(key));
        put_copy(honoured, yyjson_get_str(key), value);
    }
    *kept = node_freeze(honoured);
    return schema_read(fields, yyjson_doc_get_root(*kept), target, e);
}

void openai_put_error(unsigned status, const char *message, struct node reply)
{
    struct node error = put_object(reply, "error");
    put_text(error, "message", message);
    put_text(error, "type",
             status == 429  ? "rate_limit_error"
             : status < 500 ? "invalid_request_error"
                            : "server_error");
    put_null(error, "param");
    put_null(error, "code");
}

static void put_model(const struct model *model, struct node out)
{
    put_text(out, "id", model->id);
    put_text(out, "object", "model");
    put_int(out, "created", 0);
    put_text(out, "owned_by", "tacet");
}

bool route_openai_models(struct request *r, struct err *e)
{
    const struct config *config = ((struct server *)r->context)->config;
    SCOPED(models_free) struct models models = { 0 };
    SCOPED(model_free) struct model one = { 0 };
    if (r->route->variant) {
        TRY(model_find(config, r->id, &one, e));
        put_model(&one, r->reply);
        return true;
    }
    TRY(models_load(config, &models, e));
    put_text(r->reply, "object", "list");
    struct node data = put_array(r->reply, "data");
    for (size_t i = 0; i < models.count; i++)
        put_model(&models.list[i], put_object(data, NULL));
    return true;
}
