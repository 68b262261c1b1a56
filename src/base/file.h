/* Files and descriptors. What is created here is private: folders 0700, files 0600. */
#pragma once

#include "base/bytes.h"

/* Closes `*fd` unless it is negative, and sets it to -1. Suits SCOPED. */
void fd_close(int *fd);
/* Whether it is readable within `ms`, or now. A negative one never is. */
bool fd_wait(int fd, int ms);
bool fd_is_readable(int fd);
/* `what` names the descriptor in errors. */
MUST bool fd_write(int fd, struct slice s, const char *what, struct err *e);
/* Appends everything up to end of file. More than `limit` bytes is an error. */
MUST bool fd_read(int fd, size_t limit, const char *what, struct buf *out, struct err *e);
/* When the file cannot be opened, errno says why. */
MUST bool file_read(const char *path, size_t limit, struct buf *out, struct err *e);
/* Durable and atomic: after a crash the file is the old one or the new one. It goes through
 * PATH.tmp, so writers of one path must hold a lock. */
MUST bool file_replace(const char *path, struct slice s, struct err *e);
/* The same through `temporary`, which is on the same file system. */
MUST bool file_replace_through(const char *temporary, const char *path, struct slice s,
                               struct err *e);
/* Makes the creation, renaming or removal of `path` durable. */
MUST bool file_sync_parent(const char *path, struct err *e);
/* Creates the missing parents too. */
MUST bool folder_make(const char *path, struct err *e);
/* Creates `path` if needed and waits for an exclusive lock, held until `*fd` is closed. */
MUST bool file_lock(const char *path, int *fd, struct err *e);
