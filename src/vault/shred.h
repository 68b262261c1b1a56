/* Removing files so that their blocks are overwritten first. */
#pragma once

#include "base/bytes.h"

struct shredded {
    int64_t files, folders, bytes;
};

/* Overwrites with zeros, syncs, reads back and unlinks a file, or all that is in a folder, and
 * checks that it is gone. One that is missing succeeds. Links are not followed. */
MUST bool shred(const char *path, struct shredded *tally, struct err *e);
/* The same for the files in a folder but for the two that are named. */
MUST bool shred_all_but(const char *folder, const char *kept, const char *also_kept, struct err *e);
/* The same for those whose names end in ".tmp". */
MUST bool shred_temporaries(const char *folder, struct err *e);
/* file_replace(), and then overwrites the old file. */
MUST bool shred_by_replacing(const char *path, struct slice text, struct err *e);
