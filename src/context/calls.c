#include "context/calls.h"

#include <strings.h>

#include "base/stamp.h"
#include "context/health.h"
#include "ledger/search.h"

struct answered {
    int64_t snapshot, observation;
};

struct reading {
    struct buf answered;
    struct cursor *observations;
    struct line *line;
    bool (*visit)(void *context, yyjson_val *call, struct err *e);
    void *context;
};

static int by_snapshot(const void *a, const void *b)
{
    int64_t x = ((const struct answered *)a)->snapshot, y = ((const struct answered *)b)->snapshot;
    return (x > y) - (x < y);
}

static bool note_answer(void *context, yyjson_val *observation, struct slice text, struct err *e)
{
    (void)text, (void)e;
    struct answered pair = { json_int(observation, "snapshot_seq"), json_int(observation, "seq") };
    BUF_PUSH(context, pair);
    return true;
}

static void copy_keys(struct node to, yyjson_val *from, const char *const *keys)
{
    for (; *keys; keys++)
        put_copy(to, *keys, yyjson_obj_get(from, *keys));
}

static bool join(void *context, yyjson_val *snapshot, struct slice text, struct err *e)
{
    struct reading *r = context;
    const struct answered *pair =
        bsearch(&(struct answered){ .snapshot = json_int(snapshot, "seq") }, r->answered.p,
                r->answered.n / sizeof *pair, sizeof *pair, by_snapshot);
    TRY(line_check_found(r->line, text, e));
    TRY(!pair || (cursor_seek(r->observations, pair->observation, e) &&
                  line_check_found(r->line, r->observations->line, e)));
    yyjson_val *observation = pair ? r->line->root : NULL;
    SCOPED(node_free) struct node call = node_new();
    copy_keys(call, snapshot,
              (const char *[]){ "snapshot_id", "seq", "session", "provider", "model",
                                "context_window", "composition", "skeleton_hash", "content_hash",
                                NULL });
    put_text(call, "time", timestamp_of(json_int(snapshot, "time_ms")).text);
    struct node health = put_object(call, "health");
    copy_keys(health, yyjson_obj_get(snapshot, "health"),
              (const char *[]){ "pressure", "drift", "repetition", "events", NULL });
    copy_keys(health, yyjson_obj_get(observation, "health"),
              (const char *[]){ "cache_hit", "cold_start", "truncation", NULL });
    copy_keys(call, observation,
              (const char *[]){ "response_to", "status", "finish_reason", "usage",
                                "truncation_detected", "stream", "reply_hash", "timing", NULL });
    SCOPED(json_free) yyjson_doc *frozen = node_freeze(call);
    return r->visit(r->context, yyjson_doc_get_root(frozen), e);
}

bool calls_each(const struct records *records, const char *session,
                bool (*visit)(void *context, yyjson_val *call, struct err *e), void *context,
                struct err *e)
{
    SCOPED(buf_free) struct buf answered = { 0 };
    SCOPED(cursor_free) struct cursor observations = { records, .end = records->end };
    SCOPED(line_free) struct line line = { 0 };
    buf_room(&answered, 1);
    TRY(search_records(records,
                       &(struct search){ "observation", session, 0, note_answer, &answered }, e));
    qsort(answered.p, BUF_COUNT(&answered, struct answered), sizeof(struct answered), by_snapshot);
    struct reading reading = { answered, &observations, &line, visit, context };
    return search_records(records, &(struct search){ "snapshot", session, 0, join, &reading }, e);
}

struct wanted {
    const char *id;
    int64_t before_seq;
    int64_t seq, matches;
    struct uuid session;
    struct node call;
};

static bool is_wanted(void *context, yyjson_val *snapshot, struct slice text, struct err *e)
{
    (void)text;
    struct wanted *w = context;
    const char *session = record_subject(snapshot);
    size_t n = w->id ? strlen(w->id) : 0;
    bool by_call = n && !strncasecmp((const char *)json_slice(snapshot, "snapshot_id").p, w->id, n);
    if (json_int(snapshot, "seq") >= w->before_seq ||
        (n && !by_call && strncasecmp(session, w->id, n) != 0))
        return true;
    w->matches += n && (by_call || strcmp(session, w->session.text) != 0);
    w->seq = json_int(snapshot, "seq");
    snprintf(w->session.text, sizeof w->session.text, "%s", session);
    return w->matches < 2 || fail_setup(e, "several ids start like that; give more of it");
}

static bool keep_wanted(void *context, yyjson_val *call, struct err *e)
{
    (void)e;
    struct wanted *w = context;
    if (json_int(call, "seq") != w->seq)
        return true;
    w->call = node_copy_of(call);
    health_put_bands(yyjson_obj_get(call, "health"), put_object(w->call, "bands"));
    return true;
}

static bool find(const struct records *records, struct wanted w, const char *if_none,
                 yyjson_doc **out, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 }, list = { 0 };
    SCOPED(line_free) struct line snapshot = { 0 };
    SCOPED(skeletons_free) struct skeletons skeletons = { records_fetch, .source = records };
    SCOPED(json_free) yyjson_doc *blocks = NULL;
    const struct skeleton *skeleton;
    TRY(search_records(records, &(struct search){ "snapshot", NULL, 0, is_wanted, &w }, e));
    bool read = !w.seq || calls_each(records, w.session.text, keep_wanted, &w, e);
    SCOPED(node_free) struct node call = w.call;
    TRY(read && (call.doc || fail_setup(e, "%s", if_none)));
    TRY(records_fetch(records, w.seq, &text, e) && line_parse(&snapshot, buf_slice(&text), e) &&
        skeletons_expand(&skeletons, snapshot.root, &skeleton, e));
    skeleton_list(skeleton, &list);
    TRY(json_parse(buf_slice(&list), "the skeleton", &blocks, e));
    put_copy(call, "blocks", yyjson_doc_get_root(blocks));
    *out = node_freeze(call);
    return true;
}

bool calls_find(const struct records *records, const char *id, yyjson_doc **out, struct err *e)
{
    return find(records, (struct wanted){ id, .before_seq = INT64_MAX },
                id ? "no call or session has that id; see 'tacet context list'"
                   : "no model call has been recorded yet",
                out, e);
}

bool calls_before(const struct records *records, yyjson_val *call, yyjson_doc **out, struct err *e)
{
    return find(
        records, (struct wanted){ json_text(call, "session"), .before_seq = json_int(call, "seq") },
        "that is the first call of its session; name a second one to compare it with", out, e);
}

static void put_change(struct node blocks, yyjson_val *block, const char *change, size_t index)
{
    struct node row = put_object(blocks, NULL);
    put_text(row, "change", change);
    put_int(row, "index", (int64_t)index);
    copy_keys(row, block, (const char *[]){ "role", "kind", "hash", NULL });
}

void calls_diff(yyjson_val *from, yyjson_val *to, struct node out)
{
    put_text(out, "from", json_text(from, "snapshot_id"));
    put_text(out, "to", json_text(to, "snapshot_id"));
    put_int(out, "token_change",
            json_int(yyjson_obj_get(to, "composition"), "total_tokens") -
                json_int(yyjson_obj_get(from, "composition"), "total_tokens"));
    struct node blocks = put_array(out, "blocks");
    yyjson_arr_iter old = yyjson_arr_iter_with(yyjson_obj_get(from, "blocks"));
    size_t i, n, prefix = 0;
    yyjson_val *block;
    yyjson_arr_foreach (yyjson_obj_get(to, "blocks"), i, n, block) {
        yyjson_arr_iter ahead = old;
        yyjson_val *match;
        while ((match = yyjson_arr_iter_next(&ahead)) && !yyjson_equals(match, block))
            continue;
        for (yyjson_val *gone; match && (gone = yyjson_arr_iter_next(&old)) != match;)
            put_change(blocks, gone, "removed", old.idx - 1);
        prefix += match && prefix == i && old.idx == i + 1;
        put_change(blocks, block, match ? "kept" : "added", i);
    }
    while ((block = yyjson_arr_iter_next(&old)))
        put_change(blocks, block, "removed", old.idx - 1);
    put_int(out, "common_prefix", (int64_t)prefix);
}
