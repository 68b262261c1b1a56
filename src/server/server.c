#include "server/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "os/interrupt.h"
#include "server/chats.h"
#include "server/engines.h"
#include "server/routes.h"
#include "server/shelf.h"

enum { MOMENT_MS = 100, TICK_MS = 1000, TICKS_TO_RECONCILE = 5, PARTING_US = 5000000 };

struct server *server_lock(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    return server;
}

void server_unlock(struct server **server)
{
    pthread_mutex_unlock(&(*server)->lock);
}

void server_wait(struct server *server)
{
    int64_t until = monotonic_us() + MOMENT_MS * 1000LL;
    pthread_cond_clockwait(&server->changed, &server->lock, CLOCK_MONOTONIC,
                           &(struct timespec){ until / 1000000, until % 1000000 * 1000 });
}

static void count_request(void *context, int change)
{
    SCOPED(server_unlock) struct server *s = server_lock(context);
    s->requests += change;
    company_count(&s->company, change);
    pthread_cond_broadcast(&s->changed);
}

bool server_start(struct server *s, struct err *e)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    pthread_mutex_init(&s->lock, NULL);
    pthread_mutex_init(&s->shelf_lock, NULL);
    pthread_cond_init(&s->changed, NULL);
    s->nudge = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    s->wants_spare = model_find(s->config, NULL, &s->spare_model, e);
    s->listening = (struct listening){
        s->listening.port,        routes,           s,
        s->listening.token,       routes_put_error, .count_request = count_request,
        .also = s->listening.also
    };
    return (s->nudge >= 0 || fail_errno(e, "cannot start the server")) &&
           http_listen(&s->listening, e);
}

/* A failure that lasts is told once. */
static void warn_once(const struct server *s, bool done, const struct err *e, bool *told)
{
    if (!done && !*told)
        s->warn(e->text);
    *told = !done;
}

void server_run(struct server *s)
{
    bool told_of_vault = false, told_of_ledger = false;
    for (int64_t ticks = 0, due = 0; !interrupt_pending();) {
        struct pollfd fds[] = { { interrupt_fd(), POLLIN, 0 }, { s->nudge, POLLIN, 0 } };
        engines_refill(s);
        scrub_registers();
        poll(fds, COUNT(fds), TICK_MS);
        eventfd_read(s->nudge, &(eventfd_t){ 0 });
        if (monotonic_us() < due)
            continue;
        SCOPED(tallies_free) struct tallies tallies = { 0 };
        struct err e;
        due = monotonic_us() + TICK_MS * 1000LL;
        if (++ticks % TICKS_TO_RECONCILE == 0)
            warn_once(s, retention_reconcile(s->vault, NULL, &tallies, &e), &e, &told_of_vault);
        shelf_sweep(s, false);
        chats_sweep(s);
        warn_once(s, ledger_checkpoint(s->vault->ledger, &e), &e, &told_of_ledger);
        scrub_stack();
    }
}

/* The signal has woken every request, and each should get to send its report. */
static void let_requests_end(struct server *server)
{
    SCOPED(server_unlock) struct server *s = server_lock(server);
    for (int64_t until = monotonic_us() + PARTING_US; s->requests && monotonic_us() < until;)
        server_wait(s);
}

void server_stop(struct server *s)
{
    let_requests_end(s);
    http_stop(&s->listening);
    chats_end_all(s, NULL, "the server stopped");
    shelf_free(s);
    engine_release(&s->spare);
    model_free(&s->spare_model);
    buf_free(&s->queue);
    fd_close(&s->nudge);
}
