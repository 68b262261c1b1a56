#include "proxy/link.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <pthread.h>

#include "base/file.h"
#include "base/stamp.h"

enum { ADDRESS_US = 5000000 }; /* before the next of a host's addresses is tried */

static SSL_CTX *tls_settings;

/* Loading the trusted certificates takes time and memory, so it waits until they are needed. */
static void prepare_tls(void)
{
    static const uint8_t protocol[] = "\x08http/1.1";
    tls_settings = must_have(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_min_proto_version(tls_settings, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls_settings, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_default_verify_paths(tls_settings);
    SSL_CTX_set_alpn_protos(tls_settings, protocol, sizeof protocol - 1);
    /* HTTP's own framing shows a reply that was cut, and many servers close without notice. */
    SSL_CTX_set_options(tls_settings, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
                                          SSL_OP_CLEANSE_PLAINTEXT);
    SSL_CTX_set_mode(tls_settings, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
}

struct attempt {
    const struct base_url *url;
    const struct pollfd *wake;
    int64_t deadline;
    const char **why;
};

static bool wait_for(const struct attempt *a, int fd, short events, int64_t deadline, struct err *e)
{
    struct pollfd fds[] = { a->wake[0], a->wake[1], { fd, events, 0 } };
    int64_t left = deadline - monotonic_us();
    int ready = left > 0 ? poll(fds, COUNT(fds), (int)(left / 1000) + 1) : 0;
    if (fds[0].revents || fds[1].revents)
        return fail_interrupted(e);
    if (ready > 0)
        return true;
    *a->why = "timeout";
    return fail(e, "%s did not take the connection in time", a->url->authority);
}

static bool connect_to(struct link *link, const struct addrinfo *address, const struct attempt *a,
                       struct err *e)
{
    int64_t soon = monotonic_us() + ADDRESS_US;
    int code = 0;
    *a->why = "unreachable";
    fd_close(&link->fd);
    link->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link->fd < 0 ||
        (connect(link->fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return fail_errno(e, "cannot connect to %s", a->url->authority);
    TRY(wait_for(a, link->fd, POLLOUT, address->ai_next && soon < a->deadline ? soon : a->deadline,
                 e));
    getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof code });
    setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    setsockopt(link->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    errno = code;
    return !code || fail_errno(e, "cannot connect to %s", a->url->authority);
}

static bool connect_any(struct link *link, const struct attempt *a, struct err *e)
{
    struct addrinfo *found, hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    int code = getaddrinfo(a->url->host, a->url->port, &hints, &found);
    *a->why = "unreachable";
    if (code)
        return fail(e, "cannot find %s: %s", a->url->host, gai_strerror(code));
    bool connected = false;
    for (const struct addrinfo *at = found; at && !connected; at = at->ai_next)
        if (!(connected = connect_to(link, at, a, e)) && e->kind == FAILED_INTERRUPTED)
            break;
    freeaddrinfo(found);
    return connected;
}

static bool shake_hands(struct link *link, const struct attempt *a, struct err *e)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *host = a->url->host;
    pthread_once(&once, prepare_tls);
    SSL *tls = link->tls = must_have(SSL_new(tls_settings));
    *a->why = "tls";
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host);
    if (!SSL_set_fd(tls, link->fd) ||
        !(is_address || (SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host))))
        return fail(e, "cannot start TLS with %s", a->url->authority);
    for (int result; ERR_clear_error(), (result = SSL_connect(tls)) != 1;) {
        int need = SSL_get_error(tls, result);
        long verdict = SSL_get_verify_result(tls);
        const char *reason = ERR_reason_error_string(ERR_peek_error());
        if (verdict != X509_V_OK)
            return fail(e, "the certificate of %s is not trusted: %s", a->url->authority,
                        X509_verify_cert_error_string(verdict));
        if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
            return fail(e, "TLS with %s failed: %s", a->url->authority,
                        reason ? reason : "it closed the connection");
        TRY(wait_for(a, link->fd, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, a->deadline, e));
    }
    return true;
}

bool link_open(struct link *link, const struct base_url *url, int seconds,
               const struct pollfd wake[2], const char **why, struct err *e)
{
    const struct attempt a = { url, wake, monotonic_us() + seconds * 1000000LL, why };
    if (connect_any(link, &a, e) && (!url->is_tls || shake_hands(link, &a, e)))
        return true;
    link_close(link);
    return false;
}

static ssize_t result_of(struct link *link, ssize_t n)
{
    if (n > 0)
        return n;
    if (!link->tls)
        return !n ? 0 : errno == EAGAIN ? LINK_AGAIN : LINK_BROKEN;
    int need = SSL_get_error(link->tls, (int)n);
    ERR_clear_error();
    return need == SSL_ERROR_ZERO_RETURN                                 ? 0
           : need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE ? LINK_AGAIN
                                                                         : LINK_BROKEN;
}

ssize_t link_read(struct link *link, uint8_t *bytes, size_t n)
{
    ssize_t got = result_of(link, link->tls ? SSL_read(link->tls, bytes, (int)n)
                                            : recv(link->fd, bytes, n, 0));
    link->read_needs_room = got == LINK_AGAIN && link->tls && SSL_want_write(link->tls);
    return got;
}

ssize_t link_write(struct link *link, struct slice bytes)
{
    ssize_t put = result_of(link, link->tls ? SSL_write(link->tls, bytes.p, (int)bytes.n)
                                            : send(link->fd, bytes.p, bytes.n, MSG_NOSIGNAL));
    return put ? put : LINK_BROKEN;
}

void link_close(struct link *link)
{
    SSL_free(link->tls);
    fd_close(&link->fd);
    *link = (struct link){ .fd = -1 };
}
