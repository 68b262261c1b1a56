#include "os/beneath.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int open_beneath(int folder, const char *path, int flags)
{
    struct open_how how = { (unsigned)flags | O_CLOEXEC, flags & O_CREAT ? 0600 : 0,
                            RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

int open_unlinked(const char *path)
{
    struct open_how how = { O_PATH | O_CLOEXEC, 0, RESOLVE_NO_SYMLINKS };
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

DIR *folder_open_beneath(int folder, const char *path)
{
    int fd = open_beneath(folder, path, O_RDONLY | O_DIRECTORY);
    return fd < 0 ? NULL : fdopendir(fd);
}

const char *folder_next(DIR *folder)
{
    const struct dirent *next;
    while ((next = readdir(folder)) && (!strcmp(next->d_name, ".") || !strcmp(next->d_name, "..")))
        continue;
    return next ? next->d_name : NULL;
}

void folder_close(DIR **folder)
{
    if (*folder)
        closedir(*folder);
    *folder = NULL;
}

bool path_is_within(const char *path, const char *folder)
{
    size_t n = strlen(folder);
    return !n ||
           (!strncmp(path, folder, n) && (!path[n] || path[n] == '/' || folder[n - 1] == '/'));
}
