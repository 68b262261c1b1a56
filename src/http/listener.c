#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stamp.h"
#include "http/access.h"
#include "http/exchange.h"
#include "os/guard.h"
#include "os/interrupt.h"

/* The library takes a larger block from the kernel, and would not wipe it. */
enum { CONNECTION_MEMORY = 32768 };
enum { MOST_CONNECTIONS = 1024, THREAD_STACK = 1 << 20, DRAIN_US = 5000000 };

static bool matches(const char *pattern, const char *path, char id[HTTP_ID_LIMIT])
{
    const char *mark = strstr(pattern, ":id");
    size_t before = mark ? (size_t)(mark - pattern) : 0;
    if (!mark || strncmp(pattern, path, before) != 0)
        return !mark && !strcmp(pattern, path);
    size_t n = mark[strlen(":id")] ? strcspn(path + before, "/") : strlen(path + before);
    snprintf(id, HTTP_ID_LIMIT, "%.*s", (int)n, path + before);
    return n && n < HTTP_ID_LIMIT && !strcmp(mark + strlen(":id"), path + before + n);
}

static void search(struct exchange *x, struct mount mount, const char *method, const char *path)
{
    for (const struct route *r = mount.routes; r && r->path && !x->request.route; r++) {
        char id[HTTP_ID_LIMIT] = "";
        if (!matches(r->path, path, id))
            continue;
        memcpy(x->request.id, id, sizeof id);
        x->allowed = r->method;
        x->request.route = strcmp(r->method, method) ? NULL : r;
        x->request.context = mount.context;
    }
}

static bool find_route(struct exchange *x, const char *method, const char *path, struct err *e)
{
    search(x, (struct mount){ x->listening->routes, x->listening->context }, method, path);
    search(x, x->listening->also, method, path);
    if (!x->allowed)
        return fail_unknown(e, "there is no such path");
    x->request.status = x->request.route ? 0 : MHD_HTTP_METHOD_NOT_ALLOWED;
    return x->request.route || fail(e, "this path takes %s", x->allowed);
}

static void wipe(struct exchange *x)
{
    http_forget(&x->request);
    node_free(&x->request.reply);
    fd_close(&x->request.wake);
    scrub_registers();
    if (!x->is_counted)
        return;
    scrub_stack();
    x->is_counted = false;
    x->listening->count_request(x->listening->context, -1);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static struct caller caller_of(struct MHD_Connection *connection)
{
    static const char scheme[] = "Bearer ";
    const char *token = header(connection, TOKEN_HEADER),
               *authorization = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!token && authorization && !strncasecmp(authorization, scheme, strlen(scheme)))
        token = authorization + strlen(scheme);
    return (struct caller){
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        header(connection, MHD_HTTP_HEADER_HOST), header(connection, MHD_HTTP_HEADER_ORIGIN), token,
        "bearer token"
    };
}

static bool begin(struct exchange *x, struct MHD_Connection *connection, const char *method,
                  const char *path, struct err *e)
{
    const struct caller caller = caller_of(connection);
    x->socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    TRY(access_check(&caller, x->listening->token, &x->request.status, e) &&
        find_route(x, method, path, e) && body_begin(x, connection, e));
    x->is_counted = x->request.route->body != BODY_NONE && x->listening->count_request;
    if (x->is_counted)
        x->listening->count_request(x->listening->context, 1);
    return true;
}

static bool run(struct exchange *x, struct err *e)
{
    x->request.wake = epoll_create1(EPOLL_CLOEXEC);
    if (x->request.wake < 0 || epoll_ctl(x->request.wake, EPOLL_CTL_ADD, x->socket,
                                         &(struct epoll_event){ .events = EPOLLRDHUP }) < 0)
        return fail_errno(e, "cannot watch the connection");
    http_also_wake(&x->request, interrupt_fd());
    return body_end(x, e) && x->request.route->run(&x->request, e);
}

static void refuse(struct exchange *x, const char *path)
{
    http_forget(&x->request);
    reply_refuse(x, path);
    wipe(x);
    x->refused_at = monotonic_us();
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **state)
{
    struct exchange *x = *state;
    if (!x) {
        const struct listening *listening = context;
        x = *state = must_have(malloc(sizeof *x));
        *x = (struct exchange){ { listening->context, .wake = -1, .reply = node_new() },
                                listening,
                                .is_chunked = strcmp(version, MHD_HTTP_VERSION_1_0) != 0 };
        if (!begin(x, connection, method, path, &x->failure))
            refuse(x, path);
        return MHD_YES;
    }
    if (*size) {
        if (!x->refused_at &&
            !body_add(x, (struct slice){ (const uint8_t *)data, *size }, &x->failure))
            refuse(x, path);
        explicit_bzero((char *)data, *size);
        *size = 0;
        /* Most clients read no reply until they have sent all of the body. */
        return !x->refused_at || monotonic_us() - x->refused_at < DRAIN_US ? MHD_YES : MHD_NO;
    }
    if (x->refused_at)
        return MHD_NO;
    bool done = run(x, &x->failure);
    enum MHD_Result result =
        x->request.is_streaming ? MHD_NO : reply_whole(x, connection, path, done);
    wipe(x);
    scrub_stack();
    if (x->request.is_streaming)
        reply_end_stream(x);
    return result;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    if (*state)
        wipe(*state);
    free(*state);
    *state = NULL;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **is_own_user,
                          enum MHD_ConnectionNotificationCode code)
{
    struct listening *listening = context;
    if (code != MHD_CONNECTION_NOTIFY_STARTED) {
        listening->strangers -= !*is_own_user;
        return;
    }
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *is_own_user = access_greet(socket, &listening->strangers) ? listening : NULL;
}

/* The library takes the socket. */
static bool start(struct listening *l, int index, int *socket, struct err *e)
{
    l->daemons[index] = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        on_request, l, MHD_OPTION_LISTEN_SOCKET, *socket, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_MEMORY, MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, PATIENCE_SECONDS, MHD_OPTION_THREAD_STACK_SIZE,
        (size_t)THREAD_STACK, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, l, MHD_OPTION_END);
    if (!l->daemons[index])
        return fail_errno(e, "cannot start the HTTP server");
    *socket = -1;
    return true;
}

static bool start_both(struct listening *l, struct err *e)
{
    int sockets[2];
    bool started = access_listen(&l->port, sockets, e) && start(l, 0, &sockets[0], e) &&
                   (sockets[1] < 0 || start(l, 1, &sockets[1], e));
    fd_close(&sockets[0]);
    fd_close(&sockets[1]);
    return started;
}

bool http_listen(struct listening *listening, struct err *e)
{
    sigset_t stopping, before;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT), sigaddset(&stopping, SIGTERM), sigaddset(&stopping, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stopping, &before); /* so that they interrupt no other thread */
    bool started = start_both(listening, e);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started || fail_as_setup(e);
}

void http_stop(struct listening *listening)
{
    for (size_t i = 0; i < COUNT(listening->daemons); i++) {
        if (listening->daemons[i])
            MHD_stop_daemon(listening->daemons[i]);
        listening->daemons[i] = NULL;
    }
}
