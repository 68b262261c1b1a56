#include "server/engines.h"

#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/file.h"

enum { LONGEST_QUEUE = 64, TOO_MANY_REQUESTS = 429 };

static bool wait_in_queue(struct server *s, struct request *r, struct err *e)
{
    int64_t until = monotonic_us() + s->config->queue_seconds * 1000000;
    while (!fd_is_readable(r->wake)) {
        if (*BUF_ITEMS(&s->queue, struct request *) == r && s->engines < s->config->max_engines) {
            s->engines++;
            return true;
        }
        if (monotonic_us() >= until || BUF_COUNT(&s->queue, struct request *) > LONGEST_QUEUE + 1) {
            r->status = TOO_MANY_REQUESTS;
            return fail_busy(e, "all %d engines are in use; end a chat, or try again soon",
                             (int)s->config->max_engines);
        }
        server_wait(s);
    }
    return fail_interrupted(e);
}

bool engines_acquire(struct request *r, struct err *e)
{
    SCOPED(server_unlock) struct server *s = server_lock(r->context);
    BUF_PUSH(&s->queue, r);
    bool acquired = wait_in_queue(s, r, e);
    struct request **queue = BUF_ITEMS(&s->queue, struct request *);
    size_t kept = 0;
    for (size_t i = 0; i < BUF_COUNT(&s->queue, struct request *); i++)
        if (queue[i] != r)
            queue[kept++] = queue[i];
    buf_truncate(&s->queue, kept * sizeof *queue);
    pthread_cond_broadcast(&s->changed);
    return acquired;
}

void engines_release(struct server *server)
{
    SCOPED(server_unlock) struct server *s = server_lock(server);
    s->engines--;
    pthread_cond_broadcast(&s->changed);
}

bool engines_acquire_all(struct server *server, struct err *e)
{
    SCOPED(server_unlock) struct server *s = server_lock(server);
    if (s->engines)
        return fail_busy(e, "a chat or a request is using an engine; end it, or wait for it");
    s->engines = s->config->max_engines;
    return true;
}

void engines_release_all(struct server *server)
{
    SCOPED(server_unlock) struct server *s = server_lock(server);
    s->engines = 0;
    pthread_cond_broadcast(&s->changed);
}

static int64_t stamp_of(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0 ? 0
                                   : status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec;
}

static bool is_alive(const struct engine *engine)
{
    return engine->worker.pid && !fd_is_readable(engine->worker.pidfd);
}

static void move(struct engine *from, struct engine *to)
{
    *to = *from;
    sodium_memzero(from, sizeof *from);
}

bool engines_take_spare(struct server *server, const struct model *model, struct engine *out)
{
    SCOPED(engine_release) struct engine taken = { 0 }; /* Released after the lock. */
    SCOPED(server_unlock) struct server *s = server_lock(server);
    move(&s->spare, &taken);
    bool suits = is_alive(&taken) && !strcmp(s->spare_model.id, model->id) &&
                 s->spare_stamp == stamp_of(model->path);
    model_free(&s->spare_model);
    s->spare_model.id = text_format("%s", model->id);
    if (suits)
        move(&taken, out);
    return suits;
}

void engines_want_spare(struct server *server)
{
    SCOPED(server_unlock) struct server *s = server_lock(server);
    s->wants_spare = true;
    eventfd_write(s->nudge, 1);
}

/* For the caller to free; NULL if none is wanted. */
static char *take_wish(struct server *server)
{
    SCOPED(engine_release) struct engine dead = { 0 }; /* Released after the lock. */
    SCOPED(server_unlock) struct server *s = server_lock(server);
    if (!is_alive(&s->spare))
        move(&s->spare, &dead);
    bool wanted = s->wants_spare && s->spare_model.id && !s->spare.worker.pid;
    s->wants_spare = false;
    return wanted ? text_format("%s", s->spare_model.id) : NULL;
}

void engines_refill(struct server *server)
{
    SCOPED(free_scoped) char *id = take_wish(server);
    SCOPED(model_free) struct model model = { 0 };
    SCOPED(engine_release) struct engine started = { 0 };
    struct err e; /* Whoever needs this model will be told what is wrong with it. */
    if (!id || !model_find(server->config, id, &model, &e))
        return;
    int64_t stamp = stamp_of(model.path);
    if (!engine_start(&started, "chat", model.path, &model.settings, &e))
        return;
    SCOPED(server_unlock) struct server *s = server_lock(server);
    if (strcmp(s->spare_model.id, id) != 0)
        return;
    move(&started, &s->spare);
    s->spare_stamp = stamp;
}
