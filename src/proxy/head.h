/* A request's head: whether it may pass, where it goes, and what the upstream gets of it. */
#pragma once

#include "proxy/proxy.h"
#include "proxy/wire.h"

struct passage {
    const struct upstream *upstream;
    struct endpoint endpoint;
    const char *binding;       /* NULL if nothing names a session */
    struct slice session_name; /* borrowed from the head or the port */
    bool expects_continue;
};

/* Appends the head with the upstream's target and Host, and without the proxy's own headers. A
 * failure has a status, and its message quotes nothing of the request. */
MUST bool head_pass(const struct port *port, bool is_own_user, const struct wire *request,
                    struct passage *out, struct buf *head, unsigned *status, struct err *e);
/* Appends a whole reply, in a form that the protocol's clients read, after which it closes. */
void head_add_failure(enum protocol protocol, unsigned status, const char *message,
                      struct buf *out);
