/* A streamed reply is written straight to the socket, and the connection then closes. The library
 * would keep a copy in its own buffer until the reply had ended, which is after the report's scan.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "http/exchange.h"
#include "os/guard.h"
#include "os/interrupt.h"

void http_also_wake(struct request *request, int fd)
{
    epoll_ctl(request->wake, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static bool write_all(struct exchange *x, struct slice bytes, struct err *e)
{
    scrub_registers();
    while (bytes.n && !x->is_broken) {
        ssize_t n = send(x->socket, bytes.p, bytes.n, MSG_NOSIGNAL | MSG_DONTWAIT);
        struct pollfd fds[] = { { x->socket, POLLOUT, 0 }, { x->request.wake, POLLIN, 0 } };
        if (n >= 0)
            bytes = slice_from(bytes, (size_t)n);
        else
            x->is_broken = errno != EAGAIN || poll(fds, COUNT(fds), PATIENCE_SECONDS * 1000) <= 0 ||
                           !fds[0].revents;
    }
    return !x->is_broken || fail_interrupted(e);
}

bool http_send(struct request *request, const char *content_type, struct slice bytes, struct err *e)
{
    struct exchange *x = (struct exchange *)request;
    SCOPED(buf_free) struct buf out = { 0 };
    if (!request->is_streaming)
        buf_printf(&out,
                   "HTTP/1.1 200 OK\r\nContent-Type: %s\r\nCache-Control: "
                   "no-store\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n%s\r\n",
                   content_type, x->is_chunked ? "Transfer-Encoding: chunked\r\n" : "");
    request->is_streaming = true;
    if (x->is_chunked)
        buf_printf(&out, "%zx\r\n", bytes.n);
    buf_add(&out, bytes);
    buf_add_text(&out, x->is_chunked ? "\r\n" : "");
    return write_all(x, buf_slice(&out), e);
}

bool http_send_event(struct request *request, struct node event, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    buf_add_text(&text, "data: ");
    node_write(event, false, &text);
    buf_add_text(&text, "\n\n");
    return http_send(request, "text/event-stream", buf_slice(&text), e);
}

bool http_send_half(struct request *request, struct node half, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    node_write_half(half, !request->is_streaming, &text);
    return http_send(request, "application/json", buf_slice(&text), e);
}

/* An empty chunk is the end. */
void stream_end(struct exchange *x)
{
    (void)!http_send(&x->request, NULL, slice_of(""), &(struct err){ 0 });
}
