#include "proxy/proxy.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "http/access.h"
#include "os/guard.h"
#include "proxy/head.h"
#include "proxy/relay.h"
#include "proxy/thread.h"

enum { MOST_CONNECTIONS = 2048, MOMENT_US = 2000 };

struct visitor {
    struct port *port;
    int socket;
};

static void *serve(void *visitor)
{
    struct visitor v = *(struct visitor *)visitor;
    struct proxy *proxy = v.port->proxy;
    free(visitor);
    bool is_own_user = access_greet(v.socket, &proxy->strangers);
    relay_run(v.port, v.socket, is_own_user);
    OPENSSL_thread_stop();
    scrub_stack();
    scrub_registers();
    proxy->strangers -= !is_own_user;
    proxy->connections--;
    v.port->connections--;
    return NULL;
}

static void turn_away(int socket, const char *why)
{
    SCOPED(buf_free) struct buf reply = { 0 };
    head_add_failure(PROTOCOL_NONE, HTTP_STATUS_SERVICE_UNAVAILABLE, why, &reply);
    send(socket, reply.p, reply.n, MSG_NOSIGNAL);
    shutdown(socket, SHUT_WR);
    close(socket);
}

static void welcome(struct port *port, int socket)
{
    struct visitor *v = must_have(malloc(sizeof *v));
    struct err e;
    *v = (struct visitor){ port, socket };
    port->connections++;
    if (++port->proxy->connections > MOST_CONNECTIONS
            ? fail(&e, "there are %d connections already", MOST_CONNECTIONS)
            : thread_start(NULL, serve, v, &e))
        return;
    turn_away(socket, e.text);
    free(v);
    port->proxy->connections--;
    port->connections--;
}

static void *accept_all(void *argument)
{
    struct port *port = argument;
    struct pollfd fds[] = { { port->stop, POLLIN, 0 },
                            { port->sockets[0], POLLIN, 0 },
                            { port->sockets[1], POLLIN, 0 } };
    while (poll(fds, COUNT(fds), -1) < 0 || !fds[0].revents) {
        for (size_t i = 1; i < COUNT(fds); i++) {
            if (!fds[i].revents)
                continue;
            int socket = accept4(fds[i].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
            if (socket >= 0)
                welcome(port, socket);
            else if (errno != EAGAIN) /* such as no descriptor to spare */
                usleep(MOMENT_US);
        }
    }
    return NULL;
}

void proxy_prepare(struct proxy *p)
{
    pthread_mutex_init(&p->lock, NULL);
    pthread_mutex_init(&p->directory.lock, NULL);
    if (!p->upstreams.n)
        upstreams_add_named(&p->upstreams, p->config);
}

static bool start_recording(struct proxy *p, struct err *e)
{
    if (p->is_recording)
        return true;
    /* Fresh pages for each large body would cost more than all else that is done with it. */
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
    p->recorder = (struct recorder){ { p->vault, p->plan, .warn = p->warn },
                                     .analysis = { p->config->proxy.context_windows, p->window,
                                                   .keeps_content = p->plan.stores_content } };
    TRY(recorder_start(&p->recorder, e));
    p->is_recording = true;
    return true;
}

static void release(struct port *port)
{
    fd_close(&port->sockets[0]);
    fd_close(&port->sockets[1]);
    fd_close(&port->stop);
    free(port->session);
    free(port);
}

bool proxy_open(struct proxy *p, int *number, const char *session, struct err *e)
{
    struct port *port = must_have(malloc(sizeof *port));
    *port = (struct port){ p,
                           *number,
                           session ? text_format("%s", session) : NULL,
                           { -1, -1 },
                           .stop = eventfd(0, EFD_CLOEXEC) };
    if ((port->stop >= 0 || fail_errno(e, "cannot open a port")) &&
        access_listen(&port->number, port->sockets, e) &&
        (upstreams_avoid(&p->upstreams, port->number, e) || !(errno = EADDRINUSE)) &&
        start_recording(p, e) && thread_start(&port->thread, accept_all, port, e)) {
        *number = port->number;
        LIST_INSERT_HEAD(&p->ports, port, link);
        return true;
    }
    int code = errno;
    release(port);
    errno = code;
    return false;
}

void proxy_close(struct port *port)
{
    eventfd_write(port->stop, 1);
    pthread_join(port->thread, NULL);
    while (port->connections)
        usleep(MOMENT_US);
    LIST_REMOVE(port, link);
    release(port);
}

void proxy_stop(struct proxy *p)
{
    for (struct port *port = LIST_FIRST(&p->ports), *next; port; port = next) {
        next = LIST_NEXT(port, link);
        proxy_close(port);
    }
    if (p->is_recording)
        recorder_stop(&p->recorder);
    p->is_recording = false;
    directory_free(&p->directory);
    buf_free(&p->upstreams);
}
