#include "proxy/scribe.h"

#include <sys/stat.h>

#include "context/health.h"

static const char *const gap_reasons[] = { "ledger_unwritable", "ledger_stalled", "upgrade" };

static void warn_once(const struct scribe *s, bool done, struct err *e, const char *meaning,
                      bool *told)
{
    if (!done && !*told && !fail_within(e, "%s", meaning))
        s->warn(e->text);
    *told = !done;
}

static bool has_content(const struct scribe *s, const struct half *h)
{
    return s->plan.stores_content &&
           !strcmp(h->tap->keyed.recording.text, s->recording.object.id.text);
}

static bool store_content(struct scribe *s, struct halves *group)
{
    struct err e;
    bool stored = true;
    for (struct half *h = STAILQ_FIRST(group); h; h = STAILQ_NEXT(h, link)) {
        if (stored && has_content(s, h))
            pieces_add(&s->recording.pieces, &s->recording.object, &h->hash,
                       buf_slice(&h->copy.bytes));
        copy_free(&h->copy);
        if (!STAILQ_NEXT(h, link) || s->recording.pieces.pending.n > COPY_LIMIT)
            stored = stored && pieces_flush(&s->recording.pieces, &s->recording.object, &e);
    }
    warn_once(s, stored, &e, "content is not being stored", &s->told_of_vault);
    return stored;
}

static bool add_snapshot(struct scribe *s, struct batch *batch, struct half *h, bool is_stored,
                         struct err *e)
{
    struct tap *t = h->tap;
    const char *binding;
    t->conversation = conversations_join(&s->conversations, t, &binding);
    t->asked = trace_put_snapshot(&t->conversation->trace, &t->profile, binding);
    if (is_stored && has_content(s, h))
        put_text(t->profile.record, "request_hash", h->hash.text);
    TRY(batch_add(batch, "snapshot", t->profile.record, e));
    t->asked.seq = batch->last.seq;
    t->ledger = s->ledgers;
    conversations_advance(&s->conversations, t);
    return true;
}

/* Ollama drops what does not fit its window, and says nothing. Its count then fills the window, is
 * far below the request's size, or stands still while the history grows. */
static bool dropped_input(const struct tap *t)
{
    enum { LEAST_TOKENS = 256, LEAST_GROWTH = 64 };
    struct conversation *c = t->conversation;
    int64_t counted = t->answer.input_tokens, estimated = t->visible_tokens;
    TRY(counted > 0 &&
        (protocol_is_ollama(t->endpoint.protocol) || !strcmp(t->provider, "ollama")));
    bool has_grown = t->asked.shared_tokens >= c->estimated_tokens;
    bool stood_still = counted >= LEAST_TOKENS && counted <= c->counted_tokens &&
                       estimated >= c->estimated_tokens + LEAST_GROWTH;
    c->counted_tokens = counted;
    c->estimated_tokens = estimated;
    c->has_overflowed = (has_grown && (stood_still || c->has_overflowed)) ||
                        counted == t->asked.window ||
                        (estimated >= 4LL * LEAST_TOKENS && 2 * counted < estimated);
    return c->has_overflowed;
}

static bool add_observation(struct batch *batch, const struct tap *t, struct err *e)
{
    SCOPED(node_free) struct node record = node_new();
    struct outcome outcome = tap_outcome(t, record);
    outcome.input_was_dropped = dropped_input(t);
    trace_put_observation(&t->conversation->trace, &t->asked, &outcome, record);
    struct node timing = { record.doc, yyjson_mut_obj_get(record.value, "timing") };
    health_put_count(timing, "first_byte_us", t->first_byte_us);
    put_int(timing, "total_us", t->total_us);
    return batch_add(batch, "observation", record, e);
}

static bool add_gaps(const struct scribe *s, struct batch *batch, struct err *e)
{
    for (int reason = 0; reason < GAP_REASONS; reason++) {
        if (!s->gaps[reason].to_ms)
            continue;
        SCOPED(node_free) struct node record = node_new();
        gap_write(&s->gaps[reason], gap_reasons[reason], s->recording.object.id.text, record);
        TRY(batch_add(batch, "gap", record, e));
    }
    return true;
}

/* If the ledger was moved aside, nothing in the new one may point into the old. */
static void notice_new_ledger(struct scribe *s, const struct batch *batch)
{
    struct stat status = { 0 };
    fstat(batch->records.fd, &status);
    if (status.st_ino != s->file || batch->before < s->last_seq) {
        conversations_unlink(&s->conversations);
        s->ledgers++;
    }
    s->file = status.st_ino;
    s->last_seq = batch->before;
}

/* A half that is left out has `is_written` false. */
static bool commit(struct scribe *s, struct halves *group, bool is_stored, struct err *e)
{
    SCOPED(batch_free) struct batch batch = { 0 };
    TRY(batch_begin(&batch, s->vault->ledger, e) && add_gaps(s, &batch, e));
    notice_new_ledger(s, &batch);
    for (struct half *h = STAILQ_FIRST(group); h; h = STAILQ_NEXT(h, link)) {
        if (h->kind == HALF_REQUEST) {
            h->is_written = add_snapshot(s, &batch, h, is_stored, e);
            continue;
        }
        h->is_written =
            h->tap->asked.seq && h->tap->ledger == s->ledgers && add_observation(&batch, h->tap, e);
        conversations_leave(h->tap);
    }
    TRY(batch_commit(&batch, e));
    s->last_seq = batch.last.seq;
    return true;
}

void scribe_write(struct scribe *s, struct halves *group)
{
    struct err e;
    bool is_stored = s->plan.stores_content && !STAILQ_EMPTY(group) && store_content(s, group);
    bool done = commit(s, group, is_stored, &e);
    warn_once(s, done, &e, "calls are being forwarded, but not recorded", &s->told_of_ledger);
    if (done)
        memset(s->gaps, 0, sizeof s->gaps);
    else
        conversations_unlink(&s->conversations);
    for (struct half *h = STAILQ_FIRST(group), *next; h; h = next) {
        struct tap *t = h->tap;
        next = STAILQ_NEXT(h, link);
        if (!done || !h->is_written) {
            gap_widen(&s->gaps[GAP_UNWRITABLE], h->kind == HALF_REQUEST, h->kind == HALF_REPLY,
                      t->started_ms);
            t->asked.seq = 0;
        }
        profile_free(&t->profile);
        if (h->kind == HALF_REPLY) {
            conversations_leave(t);
            tap_free(t);
        }
    }
}

bool scribe_has_gaps(const struct scribe *s)
{
    for (int reason = 0; reason < GAP_REASONS; reason++)
        if (s->gaps[reason].to_ms)
            return true;
    return false;
}

void scribe_renew(struct scribe *s)
{
    struct recording next = { 0 };
    struct err e;
    if (object_check(&s->recording.object, &(bool){ false }, &e) || e.cause != CAUSE_GONE)
        return;
    bool begun = recording_begin(&next, s->vault, &s->plan, &e);
    warn_once(s, begun, &e, "the recording has ended, and no new one can begin", &s->told_of_vault);
    if (!begun)
        return;
    (void)!recording_end(&s->recording, (struct node){ 0 }, &e);
    s->recording = next;
    explicit_bzero(&next, sizeof next);
}

void scribe_end(struct scribe *s)
{
    SCOPED(node_free) struct node owed = { 0 };
    struct gap all = { 0 };
    struct err e;
    for (const struct gap *gap = s->gaps; gap < s->gaps + GAP_REASONS; gap++)
        if (gap->to_ms)
            gap_widen(&all, gap->snapshots, gap->observations, gap->from_ms);
    if (all.to_ms)
        gap_write(&all, gap_reasons[GAP_UNWRITABLE], s->recording.object.id.text,
                  owed = node_new());
    warn_once(s, recording_end(&s->recording, owed, &e), &e, "the recording was not closed",
              &s->told_of_ledger);
    conversations_free(&s->conversations);
}
