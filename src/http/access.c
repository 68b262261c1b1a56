#include <arpa/inet.h>
#include <sodium.h>

#include "http/exchange.h"

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Any other name could be one that a web page has pointed at this machine. */
static bool is_loopback(const char *host)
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

static bool has_token(const char *authorization, const char *token)
{
    static const char scheme[] = "Bearer ";
    TRY(token && *token && authorization && !strncasecmp(authorization, scheme, strlen(scheme)));
    const char *given = authorization + strlen(scheme);
    return strlen(given) == strlen(token) && sodium_memcmp(given, token, strlen(token)) == 0;
}

bool access_check(struct MHD_Connection *connection, bool is_own_user, const char *token,
                  unsigned *status, struct err *e)
{
    const char *host = header(connection, MHD_HTTP_HEADER_HOST),
               *origin = header(connection, MHD_HTTP_HEADER_ORIGIN);
    *status = MHD_HTTP_FORBIDDEN;
    if (!host || !is_loopback(host))
        return fail(e, "the Host header is not a loopback name");
    SCOPED(free_scoped) char *own = text_format("http://%s", host);
    if (origin && strcasecmp(origin, own) != 0)
        return fail(e, "the Origin header is not this server's own");
    *status = MHD_HTTP_UNAUTHORIZED;
    if (!is_own_user && !has_token(header(connection, MHD_HTTP_HEADER_AUTHORIZATION), token))
        return fail(e, "the connection is not from the user who runs this server, and has no valid "
                       "bearer token");
    *status = 0;
    return true;
}
