#include "context/overview.h"

#include <search.h>

#include "base/stamp.h"
#include "ledger/search.h"

enum { MOST_LISTED = 1000 };

static struct node member(struct node object, const char *key)
{
    return (struct node){ object.doc, yyjson_mut_obj_get(object.value, key) };
}

static int64_t count_one(struct node object, const char *key)
{
    yyjson_mut_val *count = member(object, key).value;
    yyjson_mut_set_sint(count, yyjson_mut_get_sint(count) + 1);
    return yyjson_mut_get_sint(count);
}

struct node overview_of_health(struct node out)
{
    put_int(out, "calls", 0);
    put_array(out, "events");
    put_array(out, "findings");
    return out;
}

static struct node put_notice(struct node list, yyjson_val *call, int64_t turn)
{
    struct node notice = put_object(list, NULL);
    put_int(notice, "turn", turn);
    put_text(notice, "snapshot_id", json_text(call, "snapshot_id"));
    return notice;
}

bool overview_add_health(void *summary, yyjson_val *call, struct err *e)
{
    (void)e;
    static const char *const latest[] = { "session", "snapshot_id", "health", "bands" };
    struct node out = *(struct node *)summary;
    int64_t turn = count_one(out, "calls");
    size_t i, n;
    yyjson_val *item;
    for (i = 0; i < COUNT(latest); i++)
        put_copy(out, latest[i], yyjson_obj_get(call, latest[i]));
    yyjson_arr_foreach (yyjson_ptr_get(call, "/health/events"), i, n, item)
        put_copy(put_notice(member(out, "events"), call, turn), "kind", item);
    yyjson_arr_foreach (yyjson_obj_get(call, "findings"), i, n, item) {
        struct node notice = put_notice(member(out, "findings"), call, turn);
        put_text(notice, "kind", json_text(item, "kind"));
        put_text(notice, "text", json_text(item, "text"));
    }
    return true;
}

struct unanswered {
    int64_t seq;
    struct uuid id;
};

struct reconciling {
    const char *session;
    struct node out;
    void *open; /* the snapshots that have no observation so far */
};

static int by_seq(const void *a, const void *b)
{
    int64_t x = ((const struct unanswered *)a)->seq, y = ((const struct unanswered *)b)->seq;
    return (x > y) - (x < y);
}

static void list_one(struct node out, const char *key, int64_t seq, const char *id)
{
    yyjson_mut_set_bool(member(out, "consistent").value, false);
    if (yyjson_mut_arr_size(member(out, key).value) == MOST_LISTED)
        return;
    struct node row = put_object(member(out, key), NULL);
    put_int(row, "seq", seq);
    put_text(row, "snapshot_id", id);
}

static void answer(struct reconciling *r, yyjson_val *observation)
{
    const struct unanswered wanted = { .seq = json_int(observation, "snapshot_seq") };
    struct unanswered **found = tfind(&wanted, &r->open, by_seq), *asked = found ? *found : NULL;
    count_one(r->out, "observations");
    if (asked && slice_equal(json_slice(observation, "response_to"), slice_of(asked->id.text))) {
        tdelete(asked, &r->open, by_seq);
        free(asked);
        return;
    }
    list_one(r->out, "observations_without_snapshot", json_int(observation, "seq"),
             json_text(observation, "response_to"));
}

static bool pair_up(void *context, yyjson_val *record, struct slice text, struct err *e)
{
    (void)e;
    struct reconciling *r = context;
    if (line_is(text, "gap") && yyjson_mut_arr_size(member(r->out, "gaps").value) < MOST_LISTED)
        put_copy(member(r->out, "gaps"), NULL, record);
    if (r->session && strcmp(record_subject(record), r->session) != 0)
        return true;
    if (line_is(text, "observation"))
        answer(r, record);
    if (!line_is(text, "snapshot"))
        return true;
    struct unanswered *asked = must_have(calloc(1, sizeof *asked));
    asked->seq = json_int(record, "seq");
    snprintf(asked->id.text, sizeof asked->id.text, "%s", json_slice(record, "snapshot_id").p);
    count_one(r->out, "snapshots");
    if (*(struct unanswered **)must_have(tsearch(asked, &r->open, by_seq)) != asked)
        free(asked);
    return true;
}

static void list_unanswered(const void *node, VISIT when, void *out)
{
    const struct unanswered *asked = *(const struct unanswered *const *)node;
    if (when == postorder || when == leaf)
        list_one(*(struct node *)out, "snapshots_without_observation", asked->seq, asked->id.text);
}

bool overview_reconcile(const struct records *records, const char *session, struct node out,
                        struct err *e)
{
    struct reconciling r = { session, out, NULL };
    put_bool(out, "consistent", true);
    put_int(out, "snapshots", 0);
    put_int(out, "observations", 0);
    put_array(out, "snapshots_without_observation");
    put_array(out, "observations_without_snapshot");
    put_array(out, "gaps");
    bool read = search_walk(records, &(struct search){ .visit = pair_up, .context = &r }, e);
    twalk_r(r.open, list_unanswered, &out);
    tdestroy(r.open, free);
    return read;
}
