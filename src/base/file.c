#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

void fd_close(int *fd)
{
    int code = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = code;
}

bool fd_wait(int fd, int ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, ms)) > 0;
}

bool fd_is_readable(int fd)
{
    return fd_wait(fd, 0);
}

bool fd_write(int fd, struct slice s, const char *what, struct err *e)
{
    while (s.n) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, s.p, s.n));
        if (n < 0)
            return fail_errno(e, "cannot write %s", what);
        s = slice_from(s, (size_t)n);
    }
    return true;
}

bool fd_read(int fd, size_t limit, const char *what, struct buf *out, struct err *e)
{
    enum { STEP = 16384 };
    for (size_t total = 0; total <= limit;) {
        ssize_t n = TEMP_FAILURE_RETRY(read(fd, buf_room(out, STEP), STEP));
        if (n < 0)
            return fail_errno(e, "cannot read %s", what);
        if (n == 0)
            return true;
        buf_grew(out, (size_t)n);
        total += (size_t)n;
    }
    errno = EFBIG;
    return fail(e, "%s is larger than the limit of %s", what, size_text(limit).text);
}

bool file_read(const char *path, size_t limit, struct buf *out, struct err *e)
{
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(e, "cannot open %s", path);
    return fd_read(fd, limit, path, out, e);
}

static bool write_new(const char *path, struct slice s, struct err *e)
{
    SCOPED(fd_close)
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(e, "cannot create %s", path);
    TRY(fd_write(fd, s, path, e));
    return fdatasync(fd) == 0 || fail_errno(e, "cannot write %s", path);
}

bool file_replace(const char *path, struct slice s, struct err *e)
{
    SCOPED(free_scoped) char *temporary = text_format("%s.tmp", path);
    return file_replace_through(temporary, path, s, e);
}

bool file_replace_through(const char *temporary, const char *path, struct slice s, struct err *e)
{
    if (write_new(temporary, s, e) &&
        (rename(temporary, path) == 0 || fail_errno(e, "cannot replace %s", path)))
        return file_sync_parent(path, e);
    unlink(temporary);
    return false;
}

bool file_sync_parent(const char *path, struct err *e)
{
    SCOPED(free_scoped) char *copy = must_have(strdup(path));
    const char *parent = dirname(copy);
    SCOPED(fd_close) int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || fail_errno(e, "cannot sync %s", parent);
}

bool folder_make(const char *path, struct err *e)
{
    int made = mkdir(path, 0700);
    if (made < 0 && errno == ENOENT) {
        SCOPED(free_scoped) char *copy = must_have(strdup(path));
        const char *parent = dirname(copy);
        if (strcmp(parent, path) != 0)
            TRY(folder_make(parent, e));
        made = mkdir(path, 0700);
    }
    if (made == 0)
        return file_sync_parent(path, e);
    return errno == EEXIST || fail_errno(e, "cannot create %s", path);
}

bool file_lock(const char *path, int *fd, struct err *e)
{
    *fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (*fd >= 0 && TEMP_FAILURE_RETRY(flock(*fd, LOCK_EX)) == 0)
        return true;
    fd_close(fd);
    return fail_errno(e, "cannot lock %s", path);
}
