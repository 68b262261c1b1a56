/* The HTTP API. Its handlers are thin: the work is done in session/, corpus/ and vault/. */
#pragma once

#include <pthread.h>

#include "http/http.h"
#include "session/session.h"
#include "vault/retention.h"

/* Set the first members, and leave the rest as { 0 }. The process must be guarded. */
struct server {
    const struct config *config;
    struct vault *vault;
    const struct tallies *startup;
    void (*warn)(const char *message);

    struct listening listening; /* set `port`, `token` and `also` */
    struct company company;
    int nudge; /* an eventfd that wakes server_run() */

    pthread_mutex_t lock; /* for this group */
    pthread_cond_t changed;
    int64_t requests; /* with a body */
    int64_t engines;  /* in use */
    struct buf queue; /* the requests that wait for one */
    struct engine spare;
    struct model spare_model; /* the latest that was used */
    int64_t spare_stamp;      /* of that file */
    bool wants_spare;
    struct chat *chats;

    pthread_mutex_t shelf_lock; /* Opening a large corpus holds it for long. */
    struct shelved *shelf;
};

/* Call server_stop() after a failure too. */
MUST bool server_start(struct server *server, struct err *e);
/* Until a signal of os/interrupt.h. */
void server_run(struct server *server);
/* Ends and wipes every session and every corpus that is in memory only. */
void server_stop(struct server *server);

/* `SCOPED(server_unlock) struct server *s = server_lock(server);` */
struct server *server_lock(struct server *server);
void server_unlock(struct server **server);
/* With the lock: waits for `changed`, or a moment. */
void server_wait(struct server *server);
