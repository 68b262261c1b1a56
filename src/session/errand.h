/* Work on a corpus outside a session. It ends as a session does: wiped, measured and recorded. */
#pragma once

#include "corpus/ingest.h"
#include "corpus/search.h"
#include "session/ending.h"

/* Begin with errand_init(), and call errand_free() whatever happens. */
struct errand {
    struct corpus corpus;
    struct ingested ingested;
    struct hits hits;
    struct markers markers;
    int64_t queries;
    struct node report;      /* filled by errand_end(); free of content */
    struct company *company; /* NULL when the process does nothing else */
};

void errand_init(struct errand *errand, const struct config *config, struct vault *vault);
/* Adds files to the corpus and stores it. Fails if it is left with nothing to search. */
MUST bool errand_add(struct errand *errand, const struct ingestion *plan, struct err *e);
MUST bool errand_remove(struct errand *errand, const char *file_or_folder, struct err *e);
/* Sets `hits`. */
MUST bool errand_search(struct errand *errand, struct slice query, size_t top_k, int wake,
                        struct err *e);
/* Fills `out` with the reply to POST /api/corpora/ID/query. */
void errand_write_hits(const struct errand *errand, struct slice query, size_t top_k,
                       struct node out);
/* The caller must first free its own copies of queries and documents. `failure` may be NULL. It
 * fails if it cannot be recorded. */
MUST bool errand_end(struct errand *errand, const char *operation, const struct err *failure,
                     struct err *e);
/* After errand_end(): fills `out` with `corpus` and `report`, as POST /api/corpora replies. */
MUST bool errand_write_change(const struct errand *errand, struct node out, struct err *e);
void errand_free(struct errand *errand);
