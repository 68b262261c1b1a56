#include "os/worker_side.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

/* Hands the controller the guard, with the descriptors through which it will check the wipe. */
static bool send_guard(const struct guard *guard, struct err *e)
{
    int fds[WORKER_GUARD_FDS] = { guard->space.pagemap, guard->space.mem };
    memcpy(fds + 2, guard->keeper_maps, sizeof guard->keeper_maps);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fds)] = { 0 };
    struct msghdr message = { .msg_iov = &(struct iovec){ (void *)guard, sizeof *guard },
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof control };
    *(struct cmsghdr *)control = (struct cmsghdr){ CMSG_LEN(sizeof fds), SOL_SOCKET, SCM_RIGHTS };
    memcpy(CMSG_DATA((struct cmsghdr *)control), fds, sizeof fds);
    return sendmsg(WORKER_CHANNEL_FD, &message, MSG_NOSIGNAL) == sizeof *guard ||
           fail_errno(e, "cannot reach the controller");
}

static bool serve(struct channel *channel, const struct role *role, struct err *e)
{
    TRY(guard_begin(WORKER_TETHER_FD, e));
    close(WORKER_TETHER_FD);
    SCOPED(node_free) struct node guarded = message_new("guarded");
    SCOPED(json_free) yyjson_doc *plan = NULL;
    TRY(channel_send(channel, guarded, e) && send_guard(guard_current(), e));
    TRY(channel_receive(channel, -1, &plan, e));
    return role->run(channel, yyjson_doc_get_root(plan), e);
}

void worker_answer_version(int argc, char **argv, void (*add)(struct buf *out))
{
    struct buf text = { 0 };
    if (argc != 2 || strcmp(argv[1], "--version") != 0)
        return;
    add(&text);
    _exit(fd_write(STDOUT_FILENO, buf_slice(&text), "it", &(struct err){ 0 }) ? 0 : FAILED_WORK);
}

void worker_main(int argc, char **argv, const struct role *roles, size_t count)
{
    struct channel channel;
    struct err e = { 0 };
    const struct role *role = NULL;
    for (size_t i = 0; argc == 2 && i < count; i++)
        role = strcmp(argv[1], roles[i].name) == 0 ? &roles[i] : role;
    if (!role || sodium_init() < 0 || !channel_open(&channel, WORKER_CHANNEL_FD, false, &e)) {
        fputs("This program is started by tacet, not by hand.\n", stderr);
        _exit(FAILED_SETUP);
    }
    bool served = serve(&channel, role, &e);
    if (!served) {
        struct node failure = node_new();
        message_put_error(failure, &e);
        if (!channel_send(&channel, failure, &e))
            e.kind = FAILED_WORK;
    }
    /* No destructors: the keepers do the cleaning up. */
    scrub_registers();
    _exit(served ? 0 : (int)e.kind);
}
