/* Messages between the controller and a worker. The kernel does not clear socket buffers, so they
 * cross encrypted, under keys agreed for this one channel, and padded so that sizes say little. */
#pragma once

#include <sodium.h>

#include "base/json.h"

enum { CHANNEL_LIMIT = 128 << 20 };

struct channel {
    int fd;
    uint8_t send_key[crypto_kx_SESSIONKEYBYTES], receive_key[crypto_kx_SESSIONKEYBYTES];
    uint64_t sent, received;
};

/* Takes the socket. Exactly one end is the `first`. */
MUST bool channel_open(struct channel *channel, int fd, bool first, struct err *e);
void channel_close(struct channel *channel);
/* A message is a JSON object whose "type" says what it is. */
struct node message_new(const char *type);
bool message_is(yyjson_doc *message, const char *type);
/* Makes the message an error, which worker_receive() returns as a failure. */
void message_put_error(struct node message, const struct err *failure);
MUST bool channel_send(struct channel *channel, struct node message, struct err *e);
/* Waits for the next message. If `wake` (or -1) is readable first, fails as interrupted. */
MUST bool channel_receive(struct channel *channel, int wake, yyjson_doc **out, struct err *e);
/* Bytes of any length, in pieces. A message before them must tell the other end how many. */
MUST bool channel_send_bytes(struct channel *channel, struct slice bytes, struct err *e);
MUST bool channel_receive_bytes(struct channel *channel, size_t n, struct buf *out, struct err *e);
/* A copy of a descriptor, which a message before it must announce. */
MUST bool channel_send_fd(struct channel *channel, int fd, struct err *e);
MUST bool channel_receive_fd(struct channel *channel, int *fd, struct err *e);
/* Whether a message, or the end of the stream, arrives within `ms`. */
bool channel_is_ready(const struct channel *channel, int ms);
