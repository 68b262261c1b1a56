#include "http/access.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <string.h>

#include "base/file.h"
#include "os/peer.h"

enum { MOST_STRANGERS = 256, UNAUTHORIZED = 401, FORBIDDEN = 403 };

static bool listen_at(const struct sockaddr *address, socklen_t size, int *port, int *fd,
                      struct err *e)
{
    struct sockaddr_in6 bound = { 0 }; /* The port is at the same place in both families. */
    *fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(*fd, address, size) < 0 || listen(*fd, SOMAXCONN) < 0 ||
        getsockname(*fd, (struct sockaddr *)&bound, &(socklen_t){ sizeof bound }) < 0) {
        int code = errno;
        fd_close(fd);
        errno = code;
        return fail_errno(e, "cannot listen on port %d", *port);
    }
    *port = ntohs(bound.sin6_port);
    return true;
}

/* "localhost" may mean either address, so neither is left for another user to take. */
bool access_listen(int *port, int sockets[2], struct err *e)
{
    struct sockaddr_in v4 = { AF_INET, htons((uint16_t)*port),
                              .sin_addr = { htonl(INADDR_LOOPBACK) } };
    sockets[0] = sockets[1] = -1;
    if (!listen_at((struct sockaddr *)&v4, sizeof v4, port, &sockets[0], e))
        return fail_as_setup(e);
    struct sockaddr_in6 v6 = { AF_INET6, htons((uint16_t)*port),
                               .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    if (listen_at((struct sockaddr *)&v6, sizeof v6, port, &sockets[1], e) ||
        errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL)
        return true;
    fd_close(&sockets[0]);
    return fail_as_setup(e);
}

bool access_greet(int socket, _Atomic int *strangers)
{
    bool is_own = peer_is_own_user(socket);
    /* Or another user could hold every connection, and shut the owner out. */
    if (!is_own && ++*strangers > MOST_STRANGERS)
        shutdown(socket, SHUT_RDWR);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return is_own;
}

/* Any other name could be one that a web page has pointed at this machine. */
bool access_is_loopback(const char *host)
{
    const char *colon = strrchr(host, ':');
    bool has_port = colon && !colon[1 + strspn(colon + 1, "0123456789")];
    SCOPED(free_scoped)
    char *name = must_have(strndup(host, has_port ? (size_t)(colon - host) : strlen(host)));
    struct in_addr address;
    return !strcasecmp(name, "localhost") || !strcmp(name, "[::1]") ||
           (inet_pton(AF_INET, name, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

static bool has_token(const char *given, const char *token)
{
    return token && *token && given && strlen(given) == strlen(token) &&
           sodium_memcmp(given, token, strlen(token)) == 0;
}

bool access_check(const struct caller *caller, const char *token, unsigned *status, struct err *e)
{
    static const char scheme[] = "http://";
    const char *origin = caller->origin;
    *status = FORBIDDEN;
    if (!caller->host || !access_is_loopback(caller->host))
        return fail(e, "the Host header is not a loopback name");
    if (origin && (strncasecmp(origin, scheme, strlen(scheme)) != 0 ||
                   strcasecmp(origin + strlen(scheme), caller->host) != 0))
        return fail(e, "the Origin header is not this server's own");
    *status = UNAUTHORIZED;
    if (!caller->is_own_user && !has_token(caller->token, token))
        return fail(e,
                    "the connection is not from the user who runs this server, and has no valid "
                    "%s",
                    caller->token_name);
    *status = 0;
    return true;
}
