#include "context/directory.h"

#include <search.h>

#include "base/stamp.h"
#include "context/health.h"
#include "ledger/search.h"

struct listed {
    struct uuid id; /* first, so that its text is the key */
    char provider[65], model[129], binding[16];
    int64_t calls, first_ms, last_ms, first_seq, last_seq;
    int64_t pressure; /* negative if unknown */
};

static int by_id(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int newest_first(const void *a, const void *b)
{
    int64_t x = (*(struct listed *const *)a)->last_seq, y = (*(struct listed *const *)b)->last_seq;
    return (x < y) - (x > y);
}

static void keep_newest(struct directory *d, size_t most)
{
    struct listed **all = BUF_ITEMS(&d->sessions, struct listed *);
    size_t count = BUF_COUNT(&d->sessions, struct listed *);
    if (count)
        qsort(all, count, sizeof *all, newest_first);
    for (size_t i = most; i < count; i++) {
        tdelete(all[i], &d->by_id, by_id);
        free(all[i]);
    }
    d->has_forgotten = most && (d->has_forgotten || count > most);
    buf_truncate(&d->sessions, most * sizeof *all);
}

static struct listed *find(const struct directory *d, const char *id)
{
    struct listed **found = tfind(id, &d->by_id, by_id);
    return found ? *found : NULL;
}

static struct listed *enter(struct directory *d, const char *id, yyjson_val *snapshot)
{
    if (BUF_COUNT(&d->sessions, struct listed *) >= 2 * (size_t)DIRECTORY_SESSIONS)
        keep_newest(d, DIRECTORY_SESSIONS);
    struct listed *s = must_have(calloc(1, sizeof *s));
    snprintf(s->id.text, sizeof s->id.text, "%s", id);
    s->first_ms = json_int(snapshot, "time_ms");
    s->first_seq = d->has_forgotten ? 1 : json_int(snapshot, "seq");
    must_have(tsearch(s, &d->by_id, by_id));
    BUF_PUSH(&d->sessions, s);
    return s;
}

static bool note(void *context, yyjson_val *record, struct slice text, struct err *e)
{
    (void)e;
    struct directory *d = context;
    const char *id = record_subject(record);
    struct listed *s = find(d, id);
    yyjson_val *pressure = yyjson_obj_get(yyjson_obj_get(record, "health"), "pressure");
    d->last.seq = json_int(record, "seq");
    snprintf(d->last.hash.text, sizeof d->last.hash.text, "%s", json_slice(record, "chain_hash").p);
    if (line_is(text, "snapshot") && strlen(id) < sizeof s->id.text) {
        s = s ? s : enter(d, id, record);
        snprintf(s->provider, sizeof s->provider, "%s", json_slice(record, "provider").p);
        snprintf(s->model, sizeof s->model, "%s", json_slice(record, "model").p);
        snprintf(s->binding, sizeof s->binding, "%s", json_slice(record, "session_binding").p);
        s->calls++;
        s->last_ms = json_int(record, "time_ms");
        s->last_seq = d->last.seq;
    } else if (!s || !pressure || json_int(record, "snapshot_seq") != s->last_seq) {
        return true;
    }
    s->pressure = yyjson_is_int(pressure) ? yyjson_get_sint(pressure) : -1;
    return true;
}

/* The ledger may have been moved aside and begun anew. */
static bool catch_up(struct directory *d, const char *folder, struct err *e)
{
    SCOPED(records_close) struct records now = { 0 };
    SCOPED(buf_free) struct buf line = { 0 };
    const struct records *records = &now;
    TRY(records_open(&now, folder, e));
    if (d->last.seq && (!records_fetch(records, d->last.seq, &line, e) ||
                        slice_find(buf_slice(&line), slice_of(d->last.hash.text)) == line.n)) {
        keep_newest(d, 0);
        d->last.seq = 0;
    }
    return search_walk(records, &(struct search){ NULL, NULL, d->last.seq + 1, note, d }, e);
}

bool directory_list(struct directory *d, const char *folder, struct node list, struct err *e)
{
    pthread_mutex_lock(&d->lock);
    bool read = catch_up(d, folder, e);
    keep_newest(d, DIRECTORY_SESSIONS);
    for (size_t i = 0; read && i < BUF_COUNT(&d->sessions, struct listed *); i++) {
        const struct listed *s = BUF_ITEMS(&d->sessions, struct listed *)[i];
        struct node row = put_object(list, NULL);
        put_text(row, "session", s->id.text);
        put_text(row, "session_binding", s->binding);
        put_text(row, "provider", s->provider);
        put_text(row, "model", s->model);
        put_int(row, "calls", s->calls);
        put_text(row, "first_time", timestamp_of(s->first_ms).text);
        put_text(row, "last_time", timestamp_of(s->last_ms).text);
        health_put_count(row, "last_pressure", s->pressure);
    }
    pthread_mutex_unlock(&d->lock);
    return read;
}

bool directory_find(struct directory *d, const char *folder, const char *session,
                    int64_t *first_seq, struct err *e)
{
    pthread_mutex_lock(&d->lock);
    bool read = catch_up(d, folder, e);
    const struct listed *s = find(d, session);
    *first_seq = s ? s->first_seq : 0;
    pthread_mutex_unlock(&d->lock);
    return read;
}

void directory_free(struct directory *d)
{
    keep_newest(d, 0);
    buf_free(&d->sessions);
}
