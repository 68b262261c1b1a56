#include "context/trace.h"

#include "context/health.h"
#include "ledger/anchor.h"
#include "ledger/search.h"

enum { LEAST_CACHED = 1024 }; /* Providers cache no fewer tokens. */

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
    yyjson_val *composition = yyjson_obj_get(line.root, "composition");
    trace->last_tokens = json_int(composition, "total_tokens");
    trace->memory.messages = json_int(composition, "message_count");
    return true;
}

struct asked trace_put_snapshot(struct trace *trace, struct profile *profile, const char *binding)
{
    struct asked asked = { uuid_new(), .window = profile->window, .tokens = profile->tokens,
                           .is_cold = !trace->warm };
    SCOPED(free_scoped) uint32_t *origins = skeleton_match(&profile->skeleton, &trace->last);
    put_text(profile->record, "snapshot_id", asked.id.text);
    put_text(profile->record, "session", trace->session);
    put_text(profile->record, "session_binding", binding);
    skeleton_write(&profile->skeleton, trace->last.seq, origins, profile->record);
    asked.shared_tokens =
        changes_put(profile, &trace->last, trace->last_tokens, origins, &trace->memory);
    return asked;
}

void trace_advance(struct trace *trace, struct profile *profile, struct asked asked)
{
    skeleton_free(&trace->last);
    trace->last = profile->skeleton;
    profile->skeleton = (struct skeleton){ 0 };
    trace->last.seq = asked.seq;
    trace->last_id = asked.id;
    trace->last_tokens = asked.tokens;
    trace->asked = asked;
    trace->warm = true;
}

bool trace_snapshot(struct trace *trace, const struct context *context, struct err *e)
{
    SCOPED(profile_free) struct profile profile = { 0 };
    struct ledger_mark mark;
    TRY(profile_make(&profile, trace->key, NULL, context, e));
    struct asked asked = trace_put_snapshot(trace, &profile, "own");
    TRY(ledger_append(trace->ledger, "snapshot", profile.record, &mark, e));
    asked.seq = mark.seq;
    trace_advance(trace, &profile, asked);
    return true;
}

static void put_health(struct trace *trace, const struct asked *asked, const struct outcome *o,
                       struct node health)
{
    const struct spot nowhere = { -1, -1, -1 };
    health_put_share(health, "cache_hit", o->cached_tokens, o->input_tokens);
    put_bool(health, "cold_start", asked->is_cold);
    put_bool(health, "truncation", o->reply_was_cut || o->input_was_dropped);
    if (o->input_tokens > 0 && o->input_tokens != asked->tokens)
        health_put_share(health, "pressure", o->input_tokens, asked->window);
    if (o->reply_was_cut)
        changes_put_finding(health, "reply_cut", nowhere);
    if (o->input_was_dropped)
        changes_put_finding(health, "input_dropped", nowhere);
    int64_t shared = asked->tokens > 0 ? asked->shared_tokens * o->input_tokens / asked->tokens : 0;
    if (asked->is_cold || o->cached_tokens < 0 || shared < LEAST_CACHED)
        return;
    bool is_idle = 2 * o->cached_tokens < shared;
    if (is_idle && !trace->memory.told_of_idle_cache)
        changes_put_finding(health, "cache_idle", (struct spot){ -1, -1, shared });
    trace->memory.told_of_idle_cache = is_idle;
}

void trace_put_observation(struct trace *trace, const struct asked *asked, const struct outcome *o,
                           struct node record)
{
    put_text(record, "session", trace->session);
    put_text(record, "response_to", asked->id.text);
    put_int(record, "snapshot_seq", asked->seq);
    put_text(record, "status", o->status);
    put_text(record, "finish_reason", o->finish_reason);
    put_bool(record, "truncation_detected", o->reply_was_cut || o->input_was_dropped);
    put_bool(record, "stream", !o->came_whole);
    struct node usage = put_object(record, "usage"), timing = put_object(record, "timing");
    health_put_count(usage, "input_tokens", o->input_tokens);
    health_put_count(usage, "cached_tokens", o->cached_tokens);
    health_put_count(usage, "output_tokens", o->output_tokens);
    health_put_count(timing, "prompt_us", o->prompt_us);
    health_put_count(timing, "generation_us", o->generation_us);
    put_health(trace, asked, o, put_object(record, "health"));
}

bool trace_observe(struct trace *trace, const struct outcome *outcome, struct err *e)
{
    SCOPED(node_free) struct node record = node_new();
    trace_put_observation(trace, &trace->asked, outcome, record);
    put_text(record, "reply_hash", hex_of(hash_content(trace->key, outcome->reply, NULL)).text);
    return ledger_append(trace->ledger, "observation", record, NULL, e);
}

void trace_free(struct trace *trace)
{
    skeleton_free(&trace->last);
    explicit_bzero(&trace->key, sizeof trace->key);
}
