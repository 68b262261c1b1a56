#include "vault/shred.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "os/pages.h"

enum { STEP = 256 << 10, OPENING = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

static bool overwrite(int fd, const char *path, int64_t *bytes, struct err *e)
{
    SCOPED(free_scoped) uint8_t *block = must_have(calloc(1, STEP));
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(e, "cannot overwrite %s", path);
    for (off_t left = status.st_size; left > 0; left -= STEP)
        TRY(fd_write(fd, (struct slice){ block, left < STEP ? (size_t)left : STEP }, path, e));
    if (fdatasync(fd) < 0)
        return fail_errno(e, "cannot overwrite %s", path);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED); /* so that the device answers, not the cache */
    for (off_t at = 0; at < status.st_size; at += STEP) {
        ssize_t wanted = status.st_size - at < STEP ? status.st_size - at : STEP;
        if (pread(fd, block, (size_t)wanted, at) != wanted || !pages_are_zero(block, STEP))
            return fail(e, "%s did not read back as zero", path);
    }
    *bytes += status.st_size;
    return true;
}

static bool shred_file(const char *path, const struct stat *status, struct shredded *tally,
                       struct err *e)
{
    if (S_ISREG(status->st_mode)) {
        SCOPED(fd_close) int fd = open(path, OPENING);
        if (fd < 0)
            return fail_errno(e, "cannot open %s", path);
        TRY(overwrite(fd, path, &tally->bytes, e));
    }
    if (unlink(path) < 0)
        return fail_errno(e, "cannot remove %s", path);
    tally->files++;
    return true;
}

/* Takes the names that match `pattern` and are not kept. */
static bool shred_inside(const char *path, const char *pattern, const char *kept,
                         const char *also_kept, struct shredded *tally, struct err *e)
{
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT || fail_errno(e, "cannot open %s", path);
    bool done = true;
    for (struct dirent *file; (file = readdir(folder));) {
        const char *name = file->d_name;
        if (!strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, kept) ||
            !strcmp(name, also_kept) || fnmatch(pattern, name, 0) != 0)
            continue;
        SCOPED(free_scoped) char *inner = text_format("%s/%s", path, name);
        done &= shred(inner, tally, e);
    }
    closedir(folder);
    return done;
}

bool shred(const char *path, struct shredded *tally, struct err *e)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT || fail_errno(e, "cannot reach %s", path);
    if (S_ISDIR(status.st_mode)) {
        TRY(shred_inside(path, "*", "", "", tally, e));
        if (rmdir(path) < 0)
            return fail_errno(e, "cannot remove %s", path);
        tally->folders++;
    } else {
        TRY(shred_file(path, &status, tally, e));
    }
    TRY(file_sync_parent(path, e));
    return (lstat(path, &status) < 0 && errno == ENOENT) || fail(e, "%s is still there", path);
}

bool shred_all_but(const char *folder, const char *kept, const char *also_kept, struct err *e)
{
    return shred_inside(folder, "*", kept, also_kept, &(struct shredded){ 0 }, e);
}

bool shred_temporaries(const char *folder, struct err *e)
{
    return shred_inside(folder, "*.tmp", "", "", &(struct shredded){ 0 }, e);
}

bool shred_by_replacing(const char *path, struct slice text, struct err *e)
{
    SCOPED(fd_close) int old = open(path, OPENING);
    return file_replace(path, text, e) && (old < 0 || overwrite(old, path, &(int64_t){ 0 }, e));
}
