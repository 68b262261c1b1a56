/* HTTP to a server on this machine, and to nothing else: no proxy, no redirect, no other address.
 */
#pragma once

#include "base/bytes.h"

/* Sets `*out`, for the caller to free, to a base URL without its last slash. `port` may be NULL. It
 * and `path` stand in where `given` has none. */
MUST bool loopback_address(const char *given, const char *port, const char *path, char **out,
                           struct err *e);

struct loopback_call {
    const char *url;
    struct slice json; /* empty for a GET */
    const char *key;   /* a bearer token; may be NULL */
    int64_t timeout_seconds;
    size_t most_bytes;
    int wake; /* interrupts when it is readable, or -1 */
};

MUST bool loopback_call(const struct loopback_call *call, long *status, struct buf *body,
                        struct err *e);
