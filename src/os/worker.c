#include "os/worker.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "os/spawn.h"
#include "os/worker_side.h"

enum { DYING_MS = 1000, WIPE_MS = 120000 };

static void reap(struct worker *w, int grace_ms)
{
    if (w->ended)
        return;
    if (!fd_wait(w->pidfd, grace_ms))
        kill(w->pid, SIGKILL);
    w->status = spawn_reap(w->pid);
    w->ended = true;
}

/* The channel failed. If that is because the worker died, its death is the better message. */
static bool fail_with_ending(struct worker *w, struct err *e)
{
    if (e->kind == FAILED_INTERRUPTED)
        return false;
    if (!w->ended && !fd_wait(w->pidfd, DYING_MS))
        return fail_within(e, "%s", w->program);
    reap(w, 0);
    SCOPED(free_scoped) char *ending = spawn_describe(w->status);
    if (WIFEXITED(w->status) && WEXITSTATUS(w->status) == 127)
        return fail_setup(e, "%s cannot load its libraries: run it by hand to see which",
                          w->program);
    return fail(e, "%s %s", w->program, ending);
}

static bool receive_guard(struct worker *w, struct err *e)
{
    struct guard guard;
    int fds[WORKER_GUARD_FDS];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fds)] = { 0 };
    struct msghdr message = { .msg_iov = &(struct iovec){ &guard, sizeof guard },
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof control };
    if (TEMP_FAILURE_RETRY(recvmsg(w->channel.fd, &message, MSG_CMSG_CLOEXEC)) != sizeof guard ||
        ((struct cmsghdr *)control)->cmsg_len != CMSG_LEN(sizeof fds))
        return fail(e, "it did not hand over its memory for checking");
    memcpy(fds, CMSG_DATA((struct cmsghdr *)control), sizeof fds);
    guard.space = (struct address_space){ -1, fds[0], fds[1], (size_t)getpagesize() };
    memcpy(guard.keeper_maps, fds + 2, sizeof guard.keeper_maps);
    w->guard = guard;
    return true;
}

static bool spawn_worker(struct worker *w, const char *role, struct err *e)
{
    SCOPED(free_scoped) char *path = sibling_program_path(w->program);
    int channel[2] = { -1, -1 }, tether[2] = { -1, -1 };
    bool paired = (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 &&
                   socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, tether) == 0) ||
                  fail_errno(e, "cannot start %s", w->program);
    struct spawn plan = {
        (const char *const[]){ path, role, NULL },
        (const char *const[]){ NULL },
        { SPAWN_NULL, SPAWN_NULL,
          SPAWN_DIAGNOSTICS, [WORKER_CHANNEL_FD] = channel[1], [WORKER_TETHER_FD] = tether[1] },
        WORKER_TETHER_FD + 1
    };
    bool started = paired && (spawn_start(&plan, &w->pid, e) || fail_as_setup(e));
    fd_close(&channel[1]);
    fd_close(&tether[1]);
    w->channel.fd = channel[0];
    w->tether = tether[0];
    TRY(started);
    w->pidfd = (int)syscall(SYS_pidfd_open, w->pid, 0);
    return w->pidfd >= 0 || fail_errno(e, "cannot watch %s", w->program);
}

bool worker_start(struct worker *w, const char *program, const char *role, struct err *e)
{
    *w = (struct worker){ .program = program,
                          .pidfd = -1,
                          .guard = { .space = { -1, -1, -1, 0 }, .keeper_maps = { -1, -1 } } };
    TRY(spawn_worker(w, role, e));
    if (!channel_open(&w->channel, w->channel.fd, true, e))
        return fail_with_ending(w, e);
    SCOPED(json_free) yyjson_doc *guarded = NULL;
    TRY(worker_receive(w, -1, &guarded, e));
    return receive_guard(w, e) || fail_with_ending(w, e);
}

bool worker_send(struct worker *w, struct node message, struct err *e)
{
    return channel_send(&w->channel, message, e) || fail_with_ending(w, e);
}

bool worker_receive(struct worker *w, int wake, yyjson_doc **out, struct err *e)
{
    if (!channel_receive(&w->channel, wake, out, e))
        return fail_with_ending(w, e);
    if (!message_is(*out, "error"))
        return true;
    yyjson_val *error = yyjson_doc_get_root(*out);
    fail(e, "%s", (const char *)json_slice(error, "message").p);
    return json_bool(error, "setup") ? fail_as_setup(e) : false;
}

bool worker_call(struct worker *w, struct node request, int ms, yyjson_doc **reply, struct err *e)
{
    const char *type = yyjson_mut_get_str(yyjson_mut_obj_get(request.value, "type"));
    TRY(worker_send(w, request, e));
    if (!channel_is_ready(&w->channel, ms))
        return fail(e, "%s does not answer", w->program);
    TRY(worker_receive(w, -1, reply, e));
    return message_is(*reply, type) || fail(e, "%s answered out of turn", w->program);
}

bool worker_is_running(struct worker *w, struct err *e)
{
    if (!w->ended && !fd_wait(w->pidfd, 0))
        return true;
    e->kind = FAILED_WORK;
    return fail_with_ending(w, e);
}

void worker_stop(struct worker *w, int grace_ms)
{
    if (!w->pid || w->channel.fd < 0)
        return;
    channel_close(&w->channel);
    reap(w, grace_ms);
    if (!fd_wait(w->tether, WIPE_MS) ||
        read(w->tether, &w->bytes_wiped, sizeof w->bytes_wiped) != sizeof w->bytes_wiped)
        w->bytes_wiped = 0;
}

bool worker_memory(const struct worker *w, struct address_space *out)
{
    *out = w->guard.space;
    for (int i = 0; w->pid && i < KEEPERS; i++) {
        out->maps = w->guard.keeper_maps[i];
        if (pread(out->maps, &(char){ 0 }, 1, 0) == 1)
            return true;
    }
    return false;
}

bool worker_dismiss_keepers(struct worker *w)
{
    uint64_t bytes;
    shutdown(w->tether, SHUT_WR);
    while (fd_wait(w->tether, WIPE_MS) && read(w->tether, &bytes, sizeof bytes) > 0)
        continue;
    return pread(w->guard.space.pagemap, &bytes, sizeof bytes, 0) == 0;
}

void worker_release(struct worker *w)
{
    if (!w->program)
        return;
    worker_stop(w, 0);
    channel_close(&w->channel);
    fd_close(&w->tether);
    fd_close(&w->pidfd);
    fd_close(&w->guard.space.pagemap);
    fd_close(&w->guard.space.mem);
    for (int i = 0; i < KEEPERS; i++)
        fd_close(&w->guard.keeper_maps[i]);
    *w = (struct worker){ 0 };
}
