#include "context/health.h"

#include <inttypes.h>

enum { WHOLE = 10000 };

const char *const health_figures[] = { "pressure", "cache_hit", "drift", "repetition", NULL };

const char *health_band(yyjson_val *health, const char *key)
{
    static const struct {
        const char *key, *band;
        int64_t least, most;
    } bands[] = {
        { "pressure", "overflow", 9500, INT64_MAX }, { "pressure", "critical", 8000, 9499 },
        { "pressure", "warning", 6000, 7999 },       { "cache_hit", "critical", 0, 999 },
        { "cache_hit", "warning", 1000, 2999 },      { "drift", "critical", 9001, WHOLE },
        { "drift", "warning", 7001, 9000 },          { "repetition", "critical", 8001, WHOLE },
        { "repetition", "warning", 5001, 8000 },
    };
    int64_t value = json_int(health, key);
    if (!yyjson_is_int(yyjson_obj_get(health, key)) ||
        (strcmp(key, "cache_hit") == 0 && json_bool(health, "cold_start")))
        return NULL;
    for (size_t i = 0; i < COUNT(bands); i++)
        if (strcmp(bands[i].key, key) == 0 && value >= bands[i].least && value <= bands[i].most)
            return bands[i].band;
    return "healthy";
}

void health_put_bands(yyjson_val *health, struct node bands)
{
    for (const char *const *key = health_figures; *key; key++)
        put_text(bands, *key, health_band(health, *key));
}

void health_put_count(struct node parent, const char *key, int64_t count)
{
    if (count >= 0)
        put_int(parent, key, count);
    else
        put_null(parent, key);
}

void health_put_share(struct node health, const char *key, int64_t part, int64_t whole)
{
    health_put_count(health, key, part >= 0 && whole > 0 ? part * WHOLE / whole : -1);
}

static void add_sentence(yyjson_val *finding, struct buf *out)
{
    const char *kind = (const char *)json_slice(finding, "kind").p;
    int64_t block = json_int(finding, "block_index") + 1, count = json_int(finding, "count"),
            tokens = json_int(finding, "tokens");
    if (!strcmp(kind, "system_nonce"))
        buf_add_text(out, "The system prompt changes on every call, as with a time or a nonce in "
                          "it, so nothing after it can come from a cache.");
    else if (!strcmp(kind, "tools_reordered"))
        buf_add_text(out, "The tools came in another order, which a cache takes for a change.");
    else if (!strcmp(kind, "dropped_turns"))
        buf_printf(out, "The model no longer sees %" PRId64 " block%s of the earlier messages.",
                   count, count == 1 ? "" : "s");
    else if (!strcmp(kind, "oversized_tool_result"))
        buf_printf(out, "The tool result in block %" PRId64 " takes about %" PRId64 " tokens.",
                   block, tokens);
    else if (!strcmp(kind, "unused_tools"))
        buf_printf(out,
                   "%" PRId64 " of the tools, the first in block %" PRId64 ", %s never called in "
                   "this history, at about %" PRId64 " tokens a call.",
                   count, block, count == 1 ? "is" : "are", tokens);
    else if (!strcmp(kind, "loop"))
        buf_printf(
            out, "The model has taken the same %s three times in a row, from block %" PRId64 " on.",
            count == 1 ? "step" : "steps", block);
    else if (!strcmp(kind, "cache_idle"))
        buf_printf(out,
                   "About %" PRId64 " tokens were the same as in the call before, yet most did "
                   "not come from the cache: it had expired, or caching is off.",
                   tokens);
    else if (!strcmp(kind, "input_dropped"))
        buf_add_text(out, "Some of the input was dropped before the model saw it.");
    else if (!strcmp(kind, "reply_cut"))
        buf_add_text(out, "The reply was cut at a limit on tokens.");
    else
        buf_add_text(out, "A later tacet made this finding.");
}

void health_add_findings(yyjson_val *health, struct node list)
{
    size_t i, n;
    yyjson_val *finding;
    yyjson_arr_foreach (yyjson_obj_get(health, "findings"), i, n, finding) {
        SCOPED(buf_free) struct buf text = { 0 };
        struct node told = { list.doc, must_have(yyjson_val_mut_copy(list.doc, finding)) };
        yyjson_mut_arr_append(list.value, told.value);
        add_sentence(finding, &text);
        put_slice(told, "text", buf_slice(&text));
    }
}

void health_put_cache_miss(yyjson_val *snapshot, yyjson_val *observation, struct node call)
{
    yyjson_val *change = yyjson_obj_get(yyjson_obj_get(snapshot, "health"), "first_change");
    if (!change) {
        put_null(call, "cache_miss");
        return;
    }
    int64_t tokens = json_int(change, "tokens"), block = json_int(change, "block_index");
    int64_t estimated = json_int(yyjson_obj_get(snapshot, "composition"), "total_tokens"),
            counted = json_int(yyjson_obj_get(observation, "usage"), "input_tokens");
    if (estimated >= tokens && tokens > 0 && counted > 0)
        tokens = (int64_t)((__int128)tokens * counted / estimated);
    const char *role = (const char *)json_slice(change, "role").p,
               *kind = (const char *)json_slice(change, "kind").p;
    enum group group = block_group(&(struct block){ .role = role, .kind = kind });
    struct node miss = put_object(call, "cache_miss");
    put_int(miss, "block_index", block);
    put_text(miss, "role", role);
    put_text(miss, "kind", kind);
    put_int(miss, "tokens", tokens);
    put_format(miss, "text",
               "Block %" PRId64 ", %s, is the first that differs from the call before, so about "
               "%" PRId64 " tokens from there on could not come from the cache.",
               block + 1,
               group == GROUP_SYSTEM          ? "in the system prompt"
               : group == GROUP_TOOLS         ? "a tool's definition"
               : !strcmp(kind, "tool_result") ? "a tool's result"
                                              : "in the messages",
               tokens);
}
