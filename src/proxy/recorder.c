#include "proxy/recorder.h"

#include <sched.h>

#include "os/guard.h"
#include "os/machine.h"
#include "proxy/thread.h"

enum { QUEUE_HALVES = 1024, QUEUE_BYTES = 4 << 20, WORTH_WAKING_BYTES = 256 << 10 };
enum { NAP_US = 500, GROUP_US = 10000, TICK_US = 1000000, STALL_US = 5000000 };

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
    pthread_mutex_unlock(&r->lock);
    tap_analyse(h, r->settings, r->window, r->scribe.plan.stores_content);
    size_t left = h->copy.bytes.n + (h->kind == HALF_REQUEST ? h->tap->profile.skeleton.text.n : 0);
    pthread_mutex_lock(&r->lock);
    bool was_full = is_full(r, 1);
    r->weight += left - h->weight;
    h->weight = left;
    h->is_analysed = true;
    r->is_urgent |= r->handed - r->written >= QUEUE_HALVES / 2 || (was_full && !r->unclaimed);
    if (r->writer_sleeps || r->is_urgent)
        pthread_cond_signal(&r->analysed);
    if (was_full && !is_full(r, 1))
        pthread_cond_signal(&r->room);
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
    pthread_mutex_unlock(&r->lock);
    scribe_write(&r->scribe, &group);
    scrub_stack();
    scrub_registers();
    pthread_mutex_lock(&r->lock);
    r->weight -= weight;
    r->written += count;
    r->is_stalled = false;
    pthread_cond_broadcast(&r->room);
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

bool recorder_admit(struct recorder *recorder)
{
    SCOPED(unlock) struct recorder *r = lock(recorder);
    while (is_full(r, 1) && !r->is_stalled) {
        uint64_t before = r->written;
        if (!thread_wait(&r->room, &r->lock, monotonic_us() + STALL_US) && r->written == before)
            r->is_stalled = true;
    }
    if (!is_full(r, 1))
        return true;
    gap_widen(&r->gaps[GAP_STALLED], 1, 1, wall_ms());
    return false;
}

void recorder_take(struct recorder *recorder, struct tap *tap, enum half_kind kind)
{
    struct recorder *r = lock(recorder);
    struct half *h = &tap->halves[kind];
    if (kind == HALF_REQUEST)
        tap->keyed = r->keyed;
    r->weight += h->weight = h->copy.bytes.n;
    r->handed++;
    STAILQ_INSERT_TAIL(&r->queue, h, link);
    r->unclaimed = r->unclaimed ? r->unclaimed : h;
    bool wakes = !r->awake || h->weight >= WORTH_WAKING_BYTES || is_full(r, 2);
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
        thread_wait(&r->room, &r->lock, until);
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
    explicit_bzero(&r->keyed, sizeof r->keyed);
}
