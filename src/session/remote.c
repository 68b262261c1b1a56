#include "session/remote.h"

#include "base/file.h"
#include "base/text.h"
#include "model/loopback.h"
#include "session/transcript.h"

enum { SCRIPT_LIMIT = 256 << 20, USUAL_WINDOW = 16384 };

const char *const provider_names[] = { "tacet", "ollama", "openai", "script", NULL };

/* `body` is { 0 } for a GET. */
static bool ask(struct remote *r, const char *path, struct node body, int wake, yyjson_doc **out,
                struct err *e)
{
    SCOPED(buf_free) struct buf sent = { 0 }, received = { 0 };
    SCOPED(free_scoped) char *url = text_format("%s%s", r->address, path);
    const char *key = r->provider == PROVIDER_OPENAI ? getenv("TACET_OPENAI_KEY") : NULL;
    long status = 0;
    r->was_too_long = false;
    if (body.doc)
        node_write(body, false, &sent);
    if (!loopback_call(&(struct loopback_call){ url, buf_slice(&sent), key, r->timeout_seconds,
                                                (size_t)r->max_response_bytes, wake },
                       &status, &received, e))
        return e->kind != FAILED_INTERRUPTED &&
               fail_within(e, "%s at %s", provider_names[r->provider], r->address);
    /* What a server says of an error may quote the prompt, so it is only looked at. */
    r->was_too_long = status >= 400 && (strstr(buf_text(&received), "context") ||
                                        strstr(buf_text(&received), "window"));
    if (status == 404)
        return fail_setup(e, "%s at %s has no model '%s' (HTTP 404)", provider_names[r->provider],
                          r->address, r->name);
    if (status != 200)
        return fail(e, "%s at %s answered HTTP %ld%s", provider_names[r->provider], r->address,
                    status, r->was_too_long ? ": the prompt does not fit its window" : "");
    return json_parse(buf_slice(&received), "the server's reply", out, e);
}

static bool check_local(const struct remote *r, yyjson_val *listed, struct err *e)
{
    return (!json_slice(listed, "remote_host").n && !json_slice(listed, "remote_model").n) ||
           fail_setup(e,
                      "Ollama would send '%s' to a cloud (it has a remote_host), so it is refused",
                      r->name);
}

static bool is_named(yyjson_val *listed, const char *name)
{
    SCOPED(free_scoped)
    char *tagged = text_format("%s%s", name, strchr(name, ':') ? "" : ":latest");
    const char *const keys[] = { "name", "model" };
    for (size_t i = 0; i < COUNT(keys); i++)
        if (json_text(listed, keys[i]) && (!strcasecmp(json_text(listed, keys[i]), tagged) ||
                                           !strcasecmp(json_text(listed, keys[i]), name)))
            return true;
    return false;
}

/* Ollama sends some names to its cloud without listing them, so only a listed model is taken. */
static bool open_ollama(struct remote *r, struct err *e)
{
    SCOPED(json_free) yyjson_doc *listing = NULL;
    size_t i, n;
    yyjson_val *listed;
    bool found = false;
    if (!ask(r, "/api/tags", (struct node){ 0 }, -1, &listing, e))
        return fail_as_setup(e);
    yyjson_arr_foreach (yyjson_obj_get(yyjson_doc_get_root(listing), "models"), i, n, listed) {
        found |= is_named(listed, r->name);
        TRY(!is_named(listed, r->name) || check_local(r, listed, e));
    }
    return found ||
           fail_setup(e, "Ollama at %s has no model '%s'; see 'ollama list'", r->address, r->name);
}

bool remote_open(struct remote *r, struct err *e)
{
    r->window = r->window ? r->window : USUAL_WINDOW;
    if (r->provider == PROVIDER_SCRIPT) {
        TRY(file_read(r->name, SCRIPT_LIMIT, &r->script, e) || fail_as_setup(e));
        r->unplayed = text_without_bom(buf_slice(&r->script));
        return true;
    }
    bool is_ollama = r->provider == PROVIDER_OLLAMA;
    const char *given =
        r->endpoint ? r->endpoint : getenv(is_ollama ? "OLLAMA_HOST" : "OPENAI_BASE_URL");
    if (!is_ollama && (!given || !*given))
        return fail_setup(
            e, "say where the server is, with model.endpoint in the policy or OPENAI_BASE_URL");
    TRY(loopback_address(given && *given ? given : "127.0.0.1", is_ollama ? "11434" : NULL,
                         is_ollama ? "" : "/v1", &r->address, e));
    return !is_ollama || open_ollama(r, e);
}

void remote_close(struct remote *r)
{
    free(r->address);
    buf_free(&r->script);
    r->address = NULL;
    r->unplayed = slice_of("");
}

bool remote_next_line(struct remote *r, struct slice *line)
{
    while (take_line(&r->unplayed, line))
        if (slice_trim(*line).n)
            return true;
    return false;
}

bool remote_has_ended(const struct remote *r)
{
    return r->provider == PROVIDER_SCRIPT && !slice_trim(r->unplayed).n;
}

static struct node request_for(const struct remote *r, const struct remote_call *plan)
{
    bool is_ollama = r->provider == PROVIDER_OLLAMA;
    struct node body = node_new(), options = is_ollama ? put_object(body, "options") : body;
    put_text(body, "model", r->name);
    put_bool(body, "stream", false);
    blocks_write(plan->blocks, put_array(body, "messages"));
    put_real(options, "temperature", plan->settings->temperature);
    if (plan->settings->max_tokens > 0)
        put_int(options, is_ollama ? "num_predict" : "max_tokens", plan->settings->max_tokens);
    if (plan->settings->seed != SETTING_AUTO)
        put_int(options, "seed", plan->settings->seed);
    if (!is_ollama)
        return body;
    if (plan->stop) /* Only Ollama goes on from an opening, which is what a stop is for. */
        put_text(put_array(options, "stop"), NULL, plan->stop);
    /* Without these it cuts a long prompt and says nothing. */
    put_int(options, "num_ctx", r->window);
    put_bool(body, "truncate", false);
    put_bool(body, "shift", false);
    return body;
}

static bool is_quote(struct slice text, size_t at)
{
    return at < text.n && text.p[at] && strchr("\"'`", text.p[at]);
}

/* Some servers leave it in the text, with or without its opening tag. A tag beside a quotation mark
 * is code. */
static struct slice without_reasoning(struct slice text)
{
    static const char *const tags[][2] = { { "<think>", "</think>" },
                                           { "<thinking>", "</thinking>" },
                                           { "[THINK]", "[/THINK]" } };
    for (size_t i = 0; i < COUNT(tags); i++) {
        size_t at = slice_find(text, slice_of(tags[i][1])), end = at + strlen(tags[i][1]);
        if (slice_starts(slice_trim(text), slice_of(tags[i][0])) ||
            (at < text.n && !is_quote(text, at - 1) && !is_quote(text, end)))
            return slice_from(text, end);
    }
    return text;
}

static int64_t count_at(yyjson_val *root, const char *pointer, int64_t otherwise)
{
    yyjson_val *count = yyjson_ptr_get(root, pointer);
    return yyjson_is_uint(count) && yyjson_get_uint(count) <= INT32_MAX ? yyjson_get_sint(count)
                                                                        : otherwise;
}

bool remote_complete(struct remote *r, const struct remote_call *plan, struct buf *reply,
                     struct call *call, struct err *e)
{
    static const struct {
        const char *path, *message, *input, *output, *finish;
    } shapes[] = {
        [PROVIDER_OLLAMA] = { "/api/chat", "/message", "/prompt_eval_count", "/eval_count",
                              "/done_reason" },
        [PROVIDER_OPENAI] = { "/chat/completions", "/choices/0/message", "/usage/prompt_tokens",
                              "/usage/completion_tokens", "/choices/0/finish_reason" },
    };
    struct slice line;
    if (r->provider == PROVIDER_SCRIPT) {
        TRY(remote_next_line(r, &line) || fail(e, "the script has ended"));
        utf8_add_repaired(reply, line);
        return true;
    }
    SCOPED(node_free) struct node body = request_for(r, plan);
    SCOPED(json_free) yyjson_doc *doc = NULL;
    TRY(ask(r, shapes[r->provider].path, body, plan->wake, &doc, e));
    yyjson_val *root = yyjson_doc_get_root(doc),
               *message = yyjson_ptr_get(root, shapes[r->provider].message);
    if (!yyjson_is_obj(message))
        return fail(e, "the server's reply has no message");
    buf_add(reply, without_reasoning(json_slice(message, "content")));
    call->input_tokens = count_at(root, shapes[r->provider].input, call->input_tokens);
    call->output_tokens = count_at(root, shapes[r->provider].output, 0);
    call->cached_tokens = count_at(root, "/usage/prompt_tokens_details/cached_tokens", 0);
    call->finish_reason =
        yyjson_equals_str(yyjson_ptr_get(root, shapes[r->provider].finish), "length")
            ? FINISH_LENGTH
            : FINISH_STOP;
    return true;
}
