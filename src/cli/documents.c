#include "cli/documents.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/output.h"
#include "os/interrupt.h"

enum { LARGEST_PIPED = 256 << 20, STEP = 65536 };

bool document_is_stdin(const char *name)
{
    return !strcmp(name, "/dev/stdin") || !strcmp(name, "/dev/fd/0");
}

static bool is_piped(const char *name)
{
    struct stat status;
    return document_is_stdin(name) || (stat(name, &status) == 0 && S_ISFIFO(status.st_mode));
}

/* Standard input is not opened again: it may be a socket, or another user's pipe. */
static bool read_pipe(const char *name, struct buf *out, struct err *e)
{
    SCOPED(fd_close)
    int fd = document_is_stdin(name) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                     : open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(e, "cannot open a pipe");
    while (out->n <= LARGEST_PIPED) {
        struct pollfd fds[] = { { interrupt_fd(), POLLIN, 0 }, { fd, POLLIN, 0 } };
        (void)TEMP_FAILURE_RETRY(poll(fds, COUNT(fds), -1));
        if (fds[0].revents)
            return fail_interrupted(e);
        ssize_t n = read(fd, buf_room(out, STEP), STEP);
        if (n == 0)
            return true;
        if (n < 0 && errno != EAGAIN && errno != EINTR)
            return fail_errno(e, "cannot read a pipe");
        buf_grew(out, n > 0 ? (size_t)n : 0);
    }
    return fail_setup(e, "a piped document is larger than the limit of %s",
                      size_text(LARGEST_PIPED).text);
}

bool documents_plan(const char *const *names, size_t count, struct documents *out,
                    struct ingestion *plan, struct err *e)
{
    for (size_t i = 0; i < count; i++) {
        SCOPED(buf_free) struct buf bytes = { 0 };
        if (!is_piped(names[i])) {
            BUF_PUSH(&out->paths, names[i]);
            continue;
        }
        TRY(read_pipe(names[i], &bytes, e));
        /* Named after its bytes, so that the next one does not replace it. */
        struct upload upload = { text_format("piped-%.8s", hex_of(hash_of(buf_slice(&bytes))).text),
                                 { bytes.p, bytes.n } };
        BUF_PUSH(&out->uploads, upload);
        bytes = (struct buf){ 0 };
    }
    plan->paths = BUF_ITEMS(&out->paths, const char *);
    plan->path_count = BUF_COUNT(&out->paths, const char *);
    plan->uploads = BUF_ITEMS(&out->uploads, struct upload);
    plan->upload_count = BUF_COUNT(&out->uploads, struct upload);
    plan->wake = interrupt_fd();
    plan->watcher = progress_bar;
    return true;
}

void documents_free(struct documents *documents)
{
    for (size_t i = 0; i < BUF_COUNT(&documents->uploads, struct upload); i++) {
        const struct upload *upload = &BUF_ITEMS(&documents->uploads, struct upload)[i];
        free((void *)upload->name);
        free((void *)upload->bytes.p);
    }
    buf_free(&documents->uploads);
    buf_free(&documents->paths);
}
