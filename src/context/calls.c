#include "context/calls.h"

#include <strings.h>

#include "base/stamp.h"
#include "context/health.h"
#include "ledger/search.h"
#include "ledger/skeleton.h"

struct answered {
    int64_t snapshot, observation;
};

struct reading {
    struct buf answered;
    struct cursor *observations;
    struct line *line;
    call_visitor *visit;
    void *context;
    int64_t last_seq;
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

static void put_call(yyjson_val *snapshot, yyjson_val *observation, struct node call)
{
    yyjson_val *before = yyjson_obj_get(snapshot, "health"),
               *after = yyjson_obj_get(observation, "health");
    copy_keys(call, snapshot,
              (const char *[]){ "snapshot_id", "seq", "session", "session_binding", "recording",
                                "provider", "protocol", "model", "context_window", "composition",
                                "outside_context", "unread", "skeleton_hash", "content_hash",
                                "request_hash", NULL });
    int64_t time_ms = json_int(snapshot, "started_ms") ? json_int(snapshot, "started_ms")
                                                       : json_int(snapshot, "time_ms");
    put_text(call, "time", timestamp_of(time_ms).text);
    put_int(call, "time_ms", time_ms);
    struct node health = put_object(call, "health"), findings = put_array(call, "findings");
    copy_keys(health, yyjson_obj_get(after, "pressure") ? after : before,
              (const char *[]){ "pressure", NULL });
    copy_keys(health, before, (const char *[]){ "drift", "repetition", "events", NULL });
    copy_keys(health, after, (const char *[]){ "cache_hit", "cold_start", "truncation", NULL });
    SCOPED(json_free) yyjson_doc *figures = node_freeze(health);
    health_put_bands(yyjson_doc_get_root(figures), put_object(call, "bands"));
    health_add_findings(before, findings);
    health_add_findings(after, findings);
    health_put_cache_miss(snapshot, observation, call);
    put_copy(call, "observation_seq", yyjson_obj_get(observation, "seq"));
    copy_keys(call, observation,
              (const char *[]){ "response_to", "status", "http_status", "error", "finish_reason",
                                "usage", "truncation_detected", "stream", "reply_hash", "timing",
                                NULL });
}

static bool join(void *context, yyjson_val *snapshot, struct slice text, struct err *e)
{
    struct reading *r = context;
    if (r->last_seq && json_int(snapshot, "seq") > r->last_seq)
        return true;
    const struct answered *pair =
        bsearch(&(struct answered){ .snapshot = json_int(snapshot, "seq") }, r->answered.p,
                r->answered.n / sizeof *pair, sizeof *pair, by_snapshot);
    TRY(line_check_found(r->line, text, e));
    TRY(!pair || (cursor_seek(r->observations, pair->observation, e) &&
                  line_check_found(r->line, r->observations->line, e)));
    SCOPED(node_free) struct node call = node_new();
    put_call(snapshot, pair ? r->line->root : NULL, call);
    SCOPED(json_free) yyjson_doc *frozen = node_freeze(call);
    return r->visit(r->context, yyjson_doc_get_root(frozen), e);
}

bool calls_within(const struct records *records, struct stretch which, call_visitor *visit,
                  void *context, struct err *e)
{
    SCOPED(buf_free) struct buf answered = { 0 };
    SCOPED(cursor_free) struct cursor observations = { records, .end = records->end };
    SCOPED(line_free) struct line line = { 0 };
    buf_room(&answered, 1);
    TRY(search_walk(
        records,
        &(struct search){ "observation", which.session, which.first_seq, note_answer, &answered },
        e));
    qsort(answered.p, BUF_COUNT(&answered, struct answered), sizeof(struct answered), by_snapshot);
    struct reading reading = { answered, &observations, &line, visit, context, which.last_seq };
    return search_walk(
        records, &(struct search){ "snapshot", which.session, which.first_seq, join, &reading }, e);
}

bool calls_each(const struct records *records, const char *session, call_visitor *visit,
                void *context, struct err *e)
{
    SCOPED(buf_free) struct buf id = { 0 };
    int64_t first_seq = 0;
    TRY(!session || search_subject(records, session, &id, &first_seq, e));
    return calls_within(records, (struct stretch){ session ? buf_text(&id) : NULL, first_seq, 0 },
                        visit, context, e);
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
    w->call = node_copy_of(call);
    return true;
}

/* A whole id can be only one call's or one session's, and is looked for from the end. */
static bool locate(const struct records *records, struct wanted *w, struct err *e)
{
    struct records stretch = *records;
    if (w->id && strlen(w->id) < sizeof w->session.text - 1)
        return search_walk(records, &(struct search){ "snapshot", NULL, 0, is_wanted, w }, e);
    TRY(w->before_seq == INT64_MAX || records_find(records, w->before_seq, &stretch.end, e));
    for (off_t size = 1 << 20, start; !w->seq && stretch.end; stretch.end = start, size *= 2) {
        SCOPED(cursor_free) struct cursor first = { records, .end = records->end };
        TRY(records_line_start(records, stretch.end > size ? stretch.end - size : 0, &start, e));
        first.at = start;
        TRY(cursor_next(&first, e) &&
            search_walk(&stretch,
                        &(struct search){ "snapshot", NULL, line_seq(first.line), is_wanted, w },
                        e));
    }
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
    TRY(locate(records, &w, e));
    bool read = !w.seq || calls_within(records, (struct stretch){ w.session.text, w.seq, w.seq },
                                       keep_wanted, &w, e);
    SCOPED(node_free) struct node call = w.call;
    TRY(read && (call.doc || fail_unknown(e, "%s", if_none)));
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

static struct skeleton skeleton_of(yyjson_val *call)
{
    struct skeleton s = { 0 };
    size_t i, n;
    yyjson_val *block;
    yyjson_arr_foreach (yyjson_obj_get(call, "blocks"), i, n, block)
        (void)!skeleton_add_stored(&s, block, &(struct err){ 0 }); /* It was canonical. */
    return s;
}

/* Leaves the longest rising run of origins, so that a block which moved is removed and added. */
static void keep_longest_order(uint32_t *origins, size_t count)
{
    SCOPED(free_scoped) size_t *ends = must_have(calloc(2 * (count + 1), sizeof *ends));
    size_t *before = ends + count + 1, longest = 0; /* Both hold an index and 1, or 0. */
    for (size_t i = 0; i < count; i++) {
        size_t low = 0;
        for (size_t high = longest; origins[i] && low < high;) {
            size_t middle = (low + high + 1) / 2;
            if (origins[ends[middle] - 1] < origins[i])
                low = middle;
            else
                high = middle - 1;
        }
        if (!origins[i])
            continue;
        before[i] = ends[low];
        ends[low + 1] = i + 1;
        longest += low == longest;
    }
    for (size_t i = count, kept = ends[longest]; i--;) {
        if (kept == i + 1)
            kept = before[i];
        else
            origins[i] = 0;
    }
}

void calls_diff(yyjson_val *from, yyjson_val *to, struct node out)
{
    put_text(out, "from", json_text(from, "snapshot_id"));
    put_text(out, "to", json_text(to, "snapshot_id"));
    put_int(out, "token_change",
            json_int(yyjson_obj_get(to, "composition"), "total_tokens") -
                json_int(yyjson_obj_get(from, "composition"), "total_tokens"));
    SCOPED(skeleton_free) struct skeleton earlier = skeleton_of(from), now = skeleton_of(to);
    SCOPED(free_scoped) uint32_t *origins = skeleton_match(&now, &earlier);
    keep_longest_order(origins, skeleton_count(&now));
    struct node blocks = put_array(out, "blocks");
    yyjson_arr_iter old = yyjson_arr_iter_with(yyjson_obj_get(from, "blocks"));
    size_t i, n, prefix = 0;
    yyjson_val *block;
    yyjson_arr_foreach (yyjson_obj_get(to, "blocks"), i, n, block) {
        while (old.idx < origins[i]) {
            yyjson_val *passed = yyjson_arr_iter_next(&old);
            if (old.idx < origins[i])
                put_change(blocks, passed, "removed", old.idx - 1);
        }
        prefix += prefix == i && origins[i] == i + 1;
        put_change(blocks, block, origins[i] ? "kept" : "added", i);
    }
    while ((block = yyjson_arr_iter_next(&old)))
        put_change(blocks, block, "removed", old.idx - 1);
    put_int(out, "common_prefix", (int64_t)prefix);
}
