#include "proxy/recorder.h"

#include <sched.h>

#include "os/guard.h"
#include "os/machine.h"
#include "proxy/thread.h"

enum { QUEUE_HALVES = 384, QUEUE_BYTES = 1 << 20, WORTH_WAKING_BYTES = 256 << 10 };
enum { NAP_US = 500, PROMISE_US = 10000, GROUP_US = 10000, TICK_US = 1000000, STALL_US = 5000000 };

static struct recorder *lock(struct recorder *r)
{
    pthread_mutex_lock(&r->lock);
    return r;
}

static void unlock(struct recorder **r)
{
    pthread_mutex_unlock(&(*r)->lock);
}

/* So that waking does not take the core from a relay. */
static void give_way(void)
{
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
}

static bool is_full(const struct recorder *r, size_t share)
{
    return r->handed - r->written >= QUEUE_HALVES / share || r->weight >= QUEUE_BYTES / share;
}

static void analyse_next(struct recorder *r)
{
    struct half *h = r->unclaimed;
    r->unclaimed = STAILQ_NEXT(h, link);
    r->weight -= h->weight;
    bool has_room = r->waiting && !is_full(r, 1);
    pthread_mutex_unlock(&r->lock);
    if (has_room)
        pthread_cond_signal(&r->room);
    tap_analyse(h, &r->analysis);
    size_t left = h->copy.bytes.n + (h->kind == HALF_REQUEST ? h->tap->profile.skeleton.text.n : 0);
    pthread_mutex_lock(&r->lock);
    r->weight += h->weight = left;
    r->analysed_weight += left;
    h->is_analysed = true;
    r->is_urgent |=
        r->handed - r->written >= QUEUE_HALVES / 2 || r->analysed_weight >= QUEUE_BYTES / 2;
    if (r->writer_sleeps || r->is_urgent)
        pthread_cond_signal(&r->analysed);
}

/* While calls keep coming it naps and looks again, which spares the relays a wake-up each. */
static void *analyse(void *recorder)
{
    SCOPED(unlock) struct recorder *r = lock(recorder);
    give_way();
    r->awake++;
    for (bool has_worked = false; r->unclaimed || !r->is_stopping;) {
        if (r->unclaimed) {
            analyse_next(r);
            has_worked = true;
        } else if (has_worked) {
            pthread_mutex_unlock(&r->lock);
            scrub_stack();
            scrub_registers();
            pthread_mutex_lock(&r->lock);
            has_worked = false;
            if (!r->unclaimed)
                thread_wait(&r->work, &r->lock, monotonic_us() + NAP_US);
        } else {
            r->awake--;
            pthread_cond_wait(&r->work, &r->lock);
            r->awake++;
        }
    }
    return NULL;
}

static bool has_group(const struct recorder *r)
{
    return !STAILQ_EMPTY(&r->queue) && STAILQ_FIRST(&r->queue)->is_analysed;
}

static void write_group(struct recorder *r)
{
    struct halves group = STAILQ_HEAD_INITIALIZER(group);
    size_t count = 0, weight = 0;
    for (; has_group(r); count++) {
        struct half *h = STAILQ_FIRST(&r->queue);
        STAILQ_REMOVE_HEAD(&r->queue, link);
        STAILQ_INSERT_TAIL(&group, h, link);
        weight += h->weight;
    }
    for (struct gap *gap = r->gaps; gap < r->gaps + GAP_REASONS; *gap++ = (struct gap){ 0 })
        if (gap->to_ms)
            gap_widen(&r->scribe.gaps[gap - r->gaps], gap->snapshots, gap->observations,
                      gap->from_ms);
    if (!count && !scribe_has_gaps(&r->scribe))
        return;
    r->is_urgent = false;
    r->analysed_weight -= weight;
    pthread_mutex_unlock(&r->lock);
    scribe_write(&r->scribe, &group);
    scrub_stack();
    scrub_registers();
    pthread_mutex_lock(&r->lock);
    r->weight -= weight;
    r->written += count;
    r->is_stalled = false;
    pthread_cond_broadcast(&r->committed);
    pthread_cond_signal(&r->room);
}

static void take_key(struct recorder *r)
{
    const struct object *object = &r->scribe.recording.object;
    r->keyed = (struct keyed){ object->id, object->keys.content };
}

static void tick(struct recorder *r)
{
    bool is_whole = r->handed == r->written && !scribe_has_gaps(&r->scribe);
    pthread_mutex_unlock(&r->lock);
    if (is_whole)
        recording_is_whole(&r->scribe.recording);
    scribe_renew(&r->scribe);
    scrub_stack();
    pthread_mutex_lock(&r->lock);
    take_key(r);
}

static void *write_groups(void *recorder)
{
    SCOPED(unlock) struct recorder *r = lock(recorder);
    give_way();
    for (int64_t tick_at = monotonic_us() + TICK_US; !r->is_stopping || r->handed > r->written;) {
        r->writer_sleeps = true;
        if (!has_group(r))
            thread_wait(&r->analysed, &r->lock, tick_at);
        r->writer_sleeps = false;
        int64_t next_at = monotonic_us() + GROUP_US;
        write_group(r);
        if (monotonic_us() >= tick_at) {
            tick(r);
            tick_at = monotonic_us() + TICK_US;
        }
        while (!r->is_urgent && !r->is_stopping && thread_wait(&r->analysed, &r->lock, next_at))
            continue;
    }
    write_group(r);
    return NULL;
}

bool recorder_start(struct recorder *r, struct err *e)
{
    int cores = machine_cores();
    size_t wanted = 1 + (size_t)(cores < MOST_ANALYSERS ? cores : MOST_ANALYSERS);
    TRY(recording_begin(&r->scribe.recording, r->scribe.vault, &r->scribe.plan, e));
    pthread_mutex_init(&r->lock, NULL);
    pthread_cond_init(&r->work, NULL);
    pthread_cond_init(&r->analysed, NULL);
    pthread_cond_init(&r->room, NULL);
    pthread_cond_init(&r->committed, NULL);
    r->analysis.memo = memo_new();
    STAILQ_INIT(&r->queue);
    take_key(r);
    for (r->is_stopping = false; r->thread_count < wanted; r->thread_count++) {
        if (!thread_start(&r->threads[r->thread_count], r->thread_count ? analyse : write_groups, r,
                          e)) {
            recorder_stop(r);
            return false;
        }
    }
    return true;
}

/* Requests that are let in count before they have arrived, or all that wait would rush in at once;
 * but only for a moment, as an upload may be slow. Each relay that leaves wakes the next. */
bool recorder_admit(struct recorder *recorder, uint64_t bytes)
{
    SCOPED(unlock) struct recorder *r = lock(recorder);
    int64_t now = monotonic_us(), stalled_at = now + STALL_US;
    for (uint64_t before = r->written; !r->is_stalled; now = monotonic_us()) {
        r->promised = now < r->promised_until ? r->promised : 0;
        if (!is_full(r, 1) && r->promised < QUEUE_BYTES)
            break;
        if (r->written != before)
            before = r->written, stalled_at = now + STALL_US;
        r->waiting++;
        if (r->unclaimed)
            pthread_cond_signal(&r->work);
        thread_wait(&r->room, &r->lock, r->promised ? r->promised_until : stalled_at);
        r->waiting--;
        r->is_stalled |= is_full(r, 1) && r->written == before && monotonic_us() >= stalled_at;
    }
    if (r->waiting)
        pthread_cond_signal(&r->room);
    if (is_full(r, 1)) {
        gap_widen(&r->gaps[GAP_STALLED], 1, 1, wall_ms());
        return false;
    }
    r->promised_until = r->promised ? r->promised_until : now + PROMISE_US;
    r->promised += bytes < COPY_LIMIT ? bytes : 0;
    return true;
}

void recorder_take(struct recorder *recorder, struct tap *tap, enum half_kind kind)
{
    SCOPED(unlock) struct recorder *r = lock(recorder);
    struct half *h = &tap->halves[kind];
    r->weight += h->weight = h->copy.bytes.n;
    if (kind == HALF_REQUEST) {
        tap->keyed = r->keyed;
        r->promised -= r->promised < h->weight ? r->promised : h->weight;
    }
    r->handed++;
    STAILQ_INSERT_TAIL(&r->queue, h, link);
    r->unclaimed = r->unclaimed ? r->unclaimed : h;
}

void recorder_nudge(struct recorder *recorder)
{
    struct recorder *r = lock(recorder);
    bool wakes = r->unclaimed && (!r->awake || r->weight >= WORTH_WAKING_BYTES || is_full(r, 2));
    unlock(&r);
    if (wakes)
        pthread_cond_signal(&r->work);
}

void recorder_note_upgrade(struct recorder *recorder)
{
    SCOPED(unlock) struct recorder *r = lock(recorder);
    gap_widen(&r->gaps[GAP_UPGRADE], 0, 0, wall_ms());
}

void recorder_flush(struct recorder *recorder)
{
    SCOPED(unlock) struct recorder *r = lock(recorder);
    int64_t until = monotonic_us() + TICK_US;
    for (uint64_t wanted = r->handed; r->written < wanted && monotonic_us() < until;)
        thread_wait(&r->committed, &r->lock, until);
}

struct uuid recorder_session_id(struct recorder *recorder, struct slice name)
{
    SCOPED(unlock) struct recorder *r = lock(recorder);
    return session_id_of(r->keyed.key, name);
}

void recorder_stop(struct recorder *recorder)
{
    struct recorder *r = lock(recorder);
    r->is_stopping = true;
    pthread_cond_broadcast(&r->work);
    pthread_cond_broadcast(&r->analysed);
    unlock(&r);
    while (r->thread_count)
        pthread_join(r->threads[--r->thread_count], NULL);
    scribe_end(&r->scribe);
    memo_free(r->analysis.memo);
    explicit_bzero(&r->keyed, sizeof r->keyed);
}
