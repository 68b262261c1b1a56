/* A thread drives each worker. It stays with its file while that has pages left, then opens the
 * next file, and at the end helps with the longest. The caller's thread hands out what is finished.
 */
#include "corpus/extraction.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stamp.h"
#include "base/text.h"
#include "corpus/extraction_document.h"
#include "os/machine.h"

#define MOST_MEMORY (2LL << 30)
enum {
    LEAST_MEMORY = 512 << 20,
    LARGEST_SHARED_UPLOAD = 64 << 20, /* each worker that helps needs a copy */
    MOST_WAITING = 64 << 20,          /* bytes of text that the caller has yet to take */
    MOST_LOST_WORKERS = 3,            /* to one file */
    STEPS = 1000,                     /* of progress, for a file */
    PROGRESS_MS = 100,
};

struct job {
    struct job *next;
    size_t index, size;
    int fd;
    bool opened;
    struct outline outline;
    struct page_result *results;
    size_t pages_taken, pages_done, text_bytes;
    int64_t spent_us, lost_workers;
    struct err refusal; /* when no worker could be given the file */
};

struct run {
    const struct extraction_plan *plan;
    struct extractor_setup setup;
    int news; /* readable when the caller's thread has something to do */
    /* The lock guards the rest, and the jobs. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job *active, *finished;
    size_t sources_taken, sources_done, waiting_bytes;
    bool stopped;
    struct err failure; /* what stopped it */
};

struct driver {
    pthread_t thread;
    struct run *run;
    struct extractor extractor;
    size_t holds; /* the source that its worker has open */
};

static bool open_source(struct job *job, const struct source *source, struct err *e)
{
    struct stat status = { .st_mode = S_IFREG, .st_size = (off_t)source->bytes.n };
    /* Opening a pipe or a device may block, or set something off. */
    if (source->path &&
        (stat(source->path, &status) < 0 ||
         (S_ISREG(status.st_mode) &&
          ((job->fd = open(source->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0 ||
           fstat(job->fd, &status) < 0))))
        return errno == ENOENT ? fail(e, "missing") : fail_errno(e, "cannot be opened");
    job->size = (size_t)status.st_size;
    if (!S_ISREG(status.st_mode))
        return fail(e, "not a regular file");
    return job->size <= LARGEST_FILE ||
           fail(e, "too large: more than %s", size_text(LARGEST_FILE).text);
}

/* The functions from here to drive() are called with the lock, and let it go while they wait. */
static void stop(struct run *run, const struct err *why)
{
    if (!run->stopped)
        run->failure = *why;
    run->stopped = true;
    eventfd_write(run->setup.stop, 1);
    eventfd_write(run->news, 1);
    pthread_cond_broadcast(&run->changed);
}

static void finish_if_done(struct run *run, struct job *job)
{
    if (job->pages_done < job->outline.pages)
        return;
    struct job **link = &run->active;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    job->next = run->finished;
    run->finished = job;
    run->sources_done++;
    run->waiting_bytes += job->text_bytes;
    fd_close(&job->fd);
    eventfd_write(run->news, 1);
}

static bool open_in_worker(struct driver *d, const struct job *job, struct outline *out,
                           struct err *e)
{
    TRY(extractor_open(&d->extractor, &d->run->plan->sources[job->index], job->fd, job->size, out,
                       e));
    d->holds = out->cause ? SIZE_MAX : job->index;
    return true;
}

static bool begin_next_source(struct driver *d, struct err *e)
{
    struct run *run = d->run;
    struct job *job = must_have(calloc(1, sizeof *job));
    *job = (struct job){ .next = run->active, .index = run->sources_taken++, .fd = -1 };
    run->active = job;
    pthread_mutex_unlock(&run->lock);
    struct outline outline = { 0 };
    bool going = !open_source(job, &run->plan->sources[job->index], &job->refusal) ||
                 open_in_worker(d, job, &outline, e);
    pthread_mutex_lock(&run->lock);
    TRY(going);
    job->opened = true;
    job->outline = outline;
    job->results = must_have(calloc(outline.pages + 1, sizeof *job->results));
    finish_if_done(run, job);
    pthread_cond_broadcast(&run->changed);
    return true;
}

static bool read_page(struct driver *d, const struct job *job, size_t index, size_t room,
                      struct page_result *out, struct err *e)
{
    struct outline outline = { 0 };
    if (d->holds != job->index || !d->extractor.worker.pid)
        TRY(open_in_worker(d, job, &outline, e));
    out->cause = outline.cause;
    return outline.cause || extractor_page(&d->extractor, index, room, out, e);
}

static bool take_page(struct driver *d, struct job *job, struct err *e)
{
    struct run *run = d->run;
    const struct extraction_limits *limits = &run->setup.limits;
    size_t index = job->pages_taken++, most = (size_t)limits->text;
    size_t room = job->text_bytes < most ? most - job->text_bytes : 0;
    struct page_result *result = &job->results[index];
    result->cause = job->lost_workers >= MOST_LOST_WORKERS   ? FAULT_ABANDONED
                    : job->spent_us > limits->file_ms * 1000 ? FAULT_TIME
                                                             : FAULT_NONE;
    if (!result->cause) {
        int64_t began = monotonic_us();
        pthread_mutex_unlock(&run->lock);
        bool going = read_page(d, job, index, room, result, e);
        pthread_mutex_lock(&run->lock);
        TRY(going);
        job->spent_us += monotonic_us() - began;
        job->lost_workers += !d->extractor.worker.pid;
        job->text_bytes += result->text.n;
    }
    job->pages_done++;
    finish_if_done(run, job);
    return true;
}

static size_t pages_left(const struct job *job)
{
    return job ? job->outline.pages - job->pages_taken : 0;
}

static void work(struct driver *d)
{
    struct run *run = d->run;
    for (struct err e = { 0 }; !run->stopped;) {
        struct job *own = NULL, *longest = NULL;
        bool sources_left = run->sources_taken < run->plan->count, opening = false, going = true;
        for (struct job *job = run->active; job; job = job->next) {
            opening |= !job->opened;
            if (pages_left(job) && job->index == d->holds)
                own = job;
            if (pages_left(job) > pages_left(longest) &&
                (job->fd >= 0 || job->size <= LARGEST_SHARED_UPLOAD))
                longest = job;
        }
        if (own)
            going = take_page(d, own, &e);
        else if (sources_left && run->waiting_bytes < MOST_WAITING)
            going = begin_next_source(d, &e);
        else if (longest)
            going = take_page(d, longest, &e);
        else if (sources_left || opening)
            pthread_cond_wait(&run->changed, &run->lock);
        else
            return;
        if (!going)
            stop(run, &e);
    }
}

static void *drive(void *driver)
{
    struct driver *d = driver;
    pthread_mutex_lock(&d->run->lock);
    work(d);
    pthread_mutex_unlock(&d->run->lock);
    extractor_end(&d->extractor);
    scrub_stack();
    scrub_registers();
    return NULL;
}

/* Frees the job. The caller hears of it only if the run is `going`. */
static bool deliver(struct run *run, struct job *job, bool going, struct err *e)
{
    SCOPED(document_free) struct document document = { 0 };
    document_assemble(&document, &job->outline, job->results, &run->setup);
    if (*job->refusal.text)
        document.problem = job->refusal;
    going = going && run->plan->done(run->plan->context, job->index, &document, e);
    fd_close(&job->fd);
    free(job->results);
    free(job);
    return going;
}

static bool deliver_all(struct run *run, struct err *e)
{
    const struct extraction_plan *plan = run->plan;
    uint64_t shown = 0;
    for (size_t delivered = 0; delivered < plan->count;) {
        pthread_mutex_lock(&run->lock);
        uint64_t steps = run->sources_done * STEPS;
        for (const struct job *job = run->active; job; job = job->next)
            steps += job->pages_done ? job->pages_done * STEPS / job->outline.pages : 0;
        bool stopped = run->stopped;
        struct job *job = stopped ? NULL : run->finished;
        if (job) {
            run->finished = job->next;
            run->waiting_bytes -= job->text_bytes;
            pthread_cond_broadcast(&run->changed);
        }
        pthread_mutex_unlock(&run->lock);
        if (stopped) {
            *e = run->failure;
            return false;
        }
        TRY(!job || deliver(run, job, true, e));
        delivered += job != NULL;
        if (plan->progress && steps > shown)
            plan->progress(plan->context, shown = steps, plan->count * STEPS);
        struct pollfd fds[] = { { plan->wake, POLLIN, 0 }, { run->news, POLLIN, 0 } };
        poll(fds, COUNT(fds), job ? 0 : PROGRESS_MS);
        eventfd_read(run->news, &(eventfd_t){ 0 });
        TRY(!fds[0].revents || fail_interrupted(e));
    }
    return true;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Together the workers stay within the free memory: the OOM killer's victims go unwiped. */
static struct extraction_limits with_defaults(struct extraction_limits l)
{
    int64_t available = (int64_t)machine_available_memory();
    l.page_ms = l.page_ms ? l.page_ms : 2 * 60 * 1000;
    l.file_ms = l.file_ms ? l.file_ms : 2 * 60 * 60 * 1000;
    l.text = l.text ? l.text : 256 << 20;
    l.workers = l.workers ? l.workers : clamp(available / LEAST_MEMORY, 1, machine_cores());
    l.memory = l.memory ? l.memory : clamp(available / l.workers, LEAST_MEMORY, MOST_MEMORY);
    return l;
}

static bool run_drivers(struct run *run, struct wipes *out, struct err *e)
{
    size_t count = (size_t)run->setup.limits.workers, started = 0;
    SCOPED(free_scoped) struct driver *drivers = must_have(calloc(count, sizeof *drivers));
    for (; started < count; started++) {
        struct driver *d = &drivers[started];
        *d =
            (struct driver){ .run = run, .extractor = { .setup = &run->setup }, .holds = SIZE_MAX };
        if ((errno = pthread_create(&d->thread, NULL, drive, d)))
            break;
    }
    bool done = started ? deliver_all(run, e) : fail_errno(e, "cannot start a thread");
    pthread_mutex_lock(&run->lock);
    stop(run, &(struct err){ 0 });
    pthread_mutex_unlock(&run->lock);
    for (struct driver *d = drivers; d < drivers + started; d++) {
        pthread_join(d->thread, NULL);
        wipes_add(out, d->extractor.evidence);
    }
    struct job *left[] = { run->active, run->finished };
    for (size_t i = 0; i < COUNT(left); i++)
        for (struct job *job; (job = left[i]);) {
            left[i] = job->next;
            deliver(run, job, false, e);
        }
    return done;
}

bool extraction_run(const struct extraction_plan *plan, struct wipes *out, struct err *e)
{
    const char *languages = plan->ocr_languages ? plan->ocr_languages : "eng";
    SCOPED(free_scoped) char *tessdata = NULL;
    TRY(!plan->ocr || extractor_find_languages(languages, &tessdata, e));
    SCOPED(fd_close) int stop_fd = eventfd(0, EFD_CLOEXEC);
    SCOPED(fd_close) int news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (stop_fd < 0 || news < 0)
        return fail_errno(e, "cannot start reading documents");
    struct run run = { plan,
                       { with_defaults(plan->limits), 0, tessdata, languages, stop_fd },
                       news,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER };
    for (const struct source *s = plan->sources; s < plan->sources + plan->count; s++)
        if (!s->path && s->bytes.n > run.setup.largest_upload && s->bytes.n <= LARGEST_FILE)
            run.setup.largest_upload = s->bytes.n;
    return run_drivers(&run, out, e);
}
