/* The documents that a command line names. A pipe can be read only once, so it becomes an upload.
 */
#pragma once

#include "corpus/ingest.h"

/* Starts as { 0 }. It owns what a plan points to. */
struct documents {
    struct buf paths, uploads;
};

/* Reads the pipes among `names`, and sets the plan's files, watcher and `wake`. */
MUST bool documents_plan(const char *const *names, size_t count, struct documents *out,
                         struct ingestion *plan, struct err *e);
void documents_free(struct documents *documents);
bool document_is_stdin(const char *name);
