/* Paths that somebody else may control. The kernel resolves them beneath a folder, through no link.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>

/* As openat(), with mode 0600. A link fails with ELOOP, and a way out with EXDEV. */
int open_beneath(int folder, const char *path, int flags);
/* An O_PATH descriptor for an absolute path that has no link in it. */
int open_unlinked(const char *path);
DIR *folder_open_beneath(int folder, const char *path);
/* The next name other than . and .., or NULL. */
const char *folder_next(DIR *folder);
void folder_close(DIR **folder);
/* Whether `path` is `folder` or below it, by their texts alone. "" holds every path. */
bool path_is_within(const char *path, const char *folder);
