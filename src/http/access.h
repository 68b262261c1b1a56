/* Where the server and the proxy listen, and whom they serve. */
#pragma once

#include "base/err.h"

#define TOKEN_HEADER "X-Tacet-Token"

/* Listens on 127.0.0.1, and on ::1 if there is one; else the second socket is -1. A port of 0 is
 * replaced with one that was free. */
MUST bool access_listen(int *port, int sockets[2], struct err *e);
/* Says whether a new connection is from this process's user. Any other is added to `strangers`,
 * for the caller to subtract when it ends. */
bool access_greet(int socket, _Atomic int *strangers);

/* Of a name with or without a port. */
bool access_is_loopback(const char *host);

struct caller {
    bool is_own_user;
    const char *host, *origin, *token; /* NULL if the request has none */
    const char *token_name;            /* for the error */
};

/* Fails, with a status, unless the request is from the owner and not from a web page. */
MUST bool access_check(const struct caller *caller, const char *token, unsigned *status,
                       struct err *e);
