/* The sessions that have made model calls, for a process that is asked often: each question reads
 * only the records that have come since the last. */
#pragma once

#include <pthread.h>

#include "context/calls.h"

enum { DIRECTORY_SESSIONS = 10000 }; /* the latest; older ones are searched for in the ledger */

/* Starts as { .lock = PTHREAD_MUTEX_INITIALIZER }. */
struct directory {
    pthread_mutex_t lock;
    void *by_id;
    struct buf sessions; /* pointers */
    struct ledger_mark last;
    bool has_forgotten;
};

/* Appends an object for each session, the one with the latest call first. */
MUST bool directory_list(struct directory *directory, const char *folder, struct node list,
                         struct err *e);
/* Sets `*first_seq` to a record that is no later than the session's first call, or to 0 if this
 * whole id is not listed. */
MUST bool directory_find(struct directory *directory, const char *folder, const char *session,
                         int64_t *first_seq, struct err *e);
void directory_free(struct directory *directory);
