#include "os/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "os/guard.h"

/* A frame is its length as a uint32_t, a tag, and the message padded with zeros. */
enum { PADDED_TO = 256, TAG = crypto_aead_chacha20poly1305_ABYTES, HEAD = sizeof(uint32_t) + TAG };
enum { PIECE = 256 << 10 };

static bool send_all(int fd, const uint8_t *p, size_t n, struct err *e)
{
    scrub_registers();
    for (ssize_t sent; n; p += sent, n -= (size_t)sent)
        if ((sent = TEMP_FAILURE_RETRY(send(fd, p, n, MSG_NOSIGNAL))) < 0)
            return fail_errno(e, "cannot reach the other process");
    return true;
}

static bool receive_all(int fd, uint8_t *p, size_t n, struct err *e)
{
    for (ssize_t got; n; p += got, n -= (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(read(fd, p, n))) <= 0)
            return fail(e, "the other process has gone");
    return true;
}

bool channel_open(struct channel *channel, int fd, bool first, struct err *e)
{
    uint8_t ours[crypto_kx_PUBLICKEYBYTES], theirs[sizeof ours], secret[crypto_kx_SECRETKEYBYTES];
    *channel = (struct channel){ .fd = fd };
    crypto_kx_keypair(ours, secret);
    bool agreed = send_all(fd, ours, sizeof ours, e) && receive_all(fd, theirs, sizeof theirs, e) &&
                  ((first ? crypto_kx_client_session_keys : crypto_kx_server_session_keys)(
                       channel->receive_key, channel->send_key, ours, secret, theirs) == 0 ||
                   fail(e, "the other process sent a bad key"));
    sodium_memzero(secret, sizeof secret);
    return agreed;
}

void channel_close(struct channel *channel)
{
    fd_close(&channel->fd);
    sodium_memzero(channel->send_key, sizeof channel->send_key);
    sodium_memzero(channel->receive_key, sizeof channel->receive_key);
}

struct node message_new(const char *type)
{
    struct node message = node_new();
    put_text(message, "type", type);
    return message;
}

bool message_is(yyjson_doc *message, const char *type)
{
    return yyjson_equals_str(yyjson_obj_get(yyjson_doc_get_root(message), "type"), type);
}

void message_put_error(struct node message, const struct err *failure)
{
    put_text(message, "type", "error");
    put_text(message, "message", failure->text);
    put_bool(message, "setup", failure->kind == FAILED_SETUP);
}

/* `frame` starts with room for the head. */
static bool send_frame(struct channel *channel, struct buf *frame, struct err *e)
{
    size_t padding = PADDED_TO - (frame->n - HEAD) % PADDED_TO;
    memset(buf_room(frame, padding), 0, padding);
    buf_grew(frame, padding);
    if (frame->n - HEAD > CHANNEL_LIMIT)
        return fail(e, "a message is larger than %d bytes", CHANNEL_LIMIT);
    uint32_t length = (uint32_t)(frame->n - HEAD);
    uint64_t nonce = channel->sent++;
    memcpy(frame->p, &length, sizeof length);
    crypto_aead_chacha20poly1305_encrypt_detached(frame->p + HEAD, frame->p + sizeof length, NULL,
                                                  frame->p + HEAD, length, NULL, 0, NULL,
                                                  (const uint8_t *)&nonce, channel->send_key);
    return send_all(channel->fd, frame->p, frame->n, e);
}

/* Appends what the frame holds, with its padding. */
static bool receive_frame(struct channel *channel, struct buf *out, struct err *e)
{
    uint8_t head[HEAD];
    uint32_t length;
    TRY(receive_all(channel->fd, head, sizeof head, e));
    memcpy(&length, head, sizeof length);
    if (length > CHANNEL_LIMIT)
        return fail(e, "a message is larger than %d bytes", CHANNEL_LIMIT);
    uint8_t *body = buf_room(out, length);
    TRY(receive_all(channel->fd, body, length, e));
    buf_grew(out, length);
    uint64_t nonce = channel->received++;
    return crypto_aead_chacha20poly1305_decrypt_detached(
               body, NULL, body, length, head + sizeof length, NULL, 0, (const uint8_t *)&nonce,
               channel->receive_key) == 0 ||
           fail(e, "a message does not authenticate");
}

bool channel_send(struct channel *channel, struct node message, struct err *e)
{
    SCOPED(buf_free) struct buf frame = { 0 };
    buf_room(&frame, HEAD);
    buf_grew(&frame, HEAD);
    node_write(message, false, &frame);
    return send_frame(channel, &frame, e);
}

bool channel_receive(struct channel *channel, int wake, yyjson_doc **out, struct err *e)
{
    struct pollfd fds[] = { { wake, POLLIN, 0 }, { channel->fd, POLLIN, 0 } };
    scrub_registers();
    if (TEMP_FAILURE_RETRY(poll(fds, COUNT(fds), -1)) < 0)
        return fail_errno(e, "cannot wait for the other process");
    if (fds[0].revents)
        return fail_interrupted(e);
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(receive_frame(channel, &text, e));
    return json_parse(slice_of(buf_text(&text)), "a message", out, e);
}

bool channel_send_bytes(struct channel *channel, struct slice bytes, struct err *e)
{
    for (; bytes.n; bytes = slice_from(bytes, PIECE)) {
        struct slice piece = { bytes.p, bytes.n < PIECE ? bytes.n : PIECE };
        SCOPED(buf_free) struct buf frame = { 0 };
        buf_room(&frame, HEAD + piece.n + PADDED_TO);
        buf_grew(&frame, HEAD);
        buf_add(&frame, piece);
        TRY(send_frame(channel, &frame, e));
    }
    return true;
}

bool channel_receive_bytes(struct channel *channel, size_t n, struct buf *out, struct err *e)
{
    buf_room(out, n + PADDED_TO);
    for (size_t end = out->n + n; out->n < end;) {
        size_t next = end - out->n < PIECE ? end : out->n + PIECE;
        scrub_registers();
        TRY(receive_frame(channel, out, e));
        if (out->n < next)
            return fail(e, "a piece is shorter than announced");
        buf_truncate(out, next);
    }
    return true;
}

/* Sends or receives one byte, with `*fd` beside it. */
static bool pass_fd(int socket, bool sending, int *fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *fd)] = { 0 };
    struct cmsghdr *header = (struct cmsghdr *)control;
    struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof control };
    if (sending) {
        *header = (struct cmsghdr){ CMSG_LEN(sizeof *fd), SOL_SOCKET, SCM_RIGHTS };
        memcpy(CMSG_DATA(header), fd, sizeof *fd);
        return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == 1;
    }
    TRY(TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) == 1 &&
        header->cmsg_len == CMSG_LEN(sizeof *fd));
    memcpy(fd, CMSG_DATA(header), sizeof *fd);
    return true;
}

bool channel_send_fd(struct channel *channel, int fd, struct err *e)
{
    return pass_fd(channel->fd, true, &fd) || fail_errno(e, "cannot reach the other process");
}

bool channel_receive_fd(struct channel *channel, int *fd, struct err *e)
{
    return pass_fd(channel->fd, false, fd) || fail(e, "the other process sent no descriptor");
}

bool channel_is_ready(const struct channel *channel, int ms)
{
    return fd_wait(channel->fd, ms);
}
