#include "context/trace.h"

#include "context/health.h"
#include "ledger/anchor.h"
#include "ledger/search.h"

/* Each text has a key of its own, so that one can be disclosed without the session's key. */
static struct hash hash_content(struct hash session_key, struct slice text)
{
    struct hash digest = hash_keyed((struct hash){ 0 }, text);
    struct slice bytes = { digest.bytes, HASH_BYTES };
    struct hash key = hash_keyed(session_key, bytes), hash = hash_keyed(key, bytes);
    explicit_bzero(&digest, sizeof digest);
    explicit_bzero(&key, sizeof key);
    return hash;
}

bool trace_resume(struct trace *trace, int64_t up_to, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(skeletons_free) struct skeletons skeletons = { records_fetch, .source = &records };
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(line_free) struct line line = { 0 };
    const struct skeleton *last;
    int64_t seq;
    TRY(records_open(&records, trace->ledger->folder, e) &&
        search_last(&records, "snapshot", trace->session, up_to, &seq, e));
    if (!seq)
        return true;
    if (!records_fetch(&records, seq, &text, e) || !line_check_found(&line, buf_slice(&text), e) ||
        !skeletons_expand(&skeletons, line.root, &last, e))
        return fail(e, "the session's last call cannot be read from the ledger. %s", anchor_advice);
    skeleton_copy(&trace->last, last);
    trace->last_tokens = json_int(yyjson_obj_get(line.root, "composition"), "total_tokens");
    return true;
}

static void put_composition(struct node composition, const struct context *context)
{
    int64_t messages = 0;
    for (size_t i = 0; i < context->count; i++)
        messages += strcmp(context->blocks[i].role, "system") != 0;
    put_int(composition, "system_tokens", context->system_tokens);
    put_int(composition, "tool_tokens", 0);
    put_int(composition, "message_tokens", context->message_tokens);
    put_int(composition, "image_tokens", 0);
    put_int(composition, "total_tokens", context->system_tokens + context->message_tokens);
    put_int(composition, "message_count", messages);
    put_int(composition, "tool_count", 0);
    put_int(composition, "image_count", 0);
    put_text(composition, "token_source", context->token_source);
}

bool trace_snapshot(struct trace *trace, const struct context *context, struct err *e)
{
    SCOPED(node_free) struct node record = node_new();
    SCOPED(skeleton_free) struct skeleton skeleton = { 0 };
    SCOPED(buf_free) struct buf list = { 0 };
    struct ledger_mark mark;
    if (context->count > MOST_BLOCKS)
        return fail_setup(e, "the conversation has more than %d messages", MOST_BLOCKS);
    for (const struct block *b = context->blocks; b < context->blocks + context->count; b++)
        skeleton_add(&skeleton, b->role, b->kind, hash_content(trace->key, b->text));
    skeleton_list(&skeleton, &list);
    trace->last_id = uuid_new();
    put_text(record, "snapshot_id", trace->last_id.text);
    put_text(record, "session", trace->session);
    put_text(record, "session_binding", "own");
    put_text(record, "provider", context->provider);
    put_text(record, "model", context->model);
    put_int(record, "context_window", context->window);
    put_composition(put_object(record, "composition"), context);
    skeleton_write(&skeleton, &trace->last, record);
    put_text(record, "content_hash", hex_of(hash_content(trace->key, buf_slice(&list))).text);
    health_measure(context, &skeleton, &trace->last, trace->last_tokens,
                   put_object(record, "health"));
    TRY(ledger_append(trace->ledger, "snapshot", record, &mark, e));

    struct skeleton earlier = trace->last;
    trace->last = skeleton;
    trace->last.seq = mark.seq;
    trace->last_tokens = context->system_tokens + context->message_tokens;
    skeleton = earlier;
    return true;
}

bool trace_observe(struct trace *trace, const struct outcome *outcome, struct err *e)
{
    SCOPED(node_free) struct node record = node_new();
    bool truncated = outcome->reply_was_cut || outcome->input_was_dropped;
    put_text(record, "session", trace->session);
    put_text(record, "response_to", trace->last_id.text);
    put_int(record, "snapshot_seq", trace->last.seq);
    put_text(record, "status", outcome->status);
    put_text(record, "finish_reason", outcome->finish_reason);
    put_bool(record, "truncation_detected", truncated);
    put_bool(record, "stream", true);
    put_text(record, "reply_hash", hex_of(hash_content(trace->key, outcome->reply)).text);
    struct node usage = put_object(record, "usage"), timing = put_object(record, "timing");
    put_int(usage, "input_tokens", outcome->input_tokens);
    put_int(usage, "cached_tokens", outcome->cached_tokens);
    put_int(usage, "output_tokens", outcome->output_tokens);
    put_int(timing, "prompt_us", outcome->prompt_us);
    put_int(timing, "generation_us", outcome->generation_us);
    struct node health = put_object(record, "health");
    health_put_share(health, "cache_hit", outcome->cached_tokens, outcome->input_tokens);
    put_bool(health, "cold_start", !trace->warm);
    put_bool(health, "truncation", truncated);
    trace->warm = true;
    return ledger_append(trace->ledger, "observation", record, NULL, e);
}

void trace_free(struct trace *trace)
{
    skeleton_free(&trace->last);
    explicit_bzero(&trace->key, sizeof trace->key);
}
