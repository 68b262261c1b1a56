/* A connection that never blocks: a client's, or one to an upstream, with TLS or without. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "config/proxy.h"

enum { LINK_AGAIN = -1, LINK_BROKEN = -2 };

/* Starts as { -1 }. */
struct link {
    int fd;
    struct ssl_st *tls;
    bool read_needs_room; /* TLS has something to send first */
};

/* Gives up after `seconds`, or once one of `wake` has an event. It then fails as interrupted.
 * `*why` is the failure in the ledger's words. */
MUST bool link_open(struct link *link, const struct base_url *url, int seconds,
                    const struct pollfd wake[2], const char **why, struct err *e);
/* Each gives a count of bytes or one of the two values above. Reading gives 0 at the end. */
ssize_t link_read(struct link *link, uint8_t *bytes, size_t n);
ssize_t link_write(struct link *link, struct slice bytes);
void link_close(struct link *link);
