/* Changing what a corpus holds. Neither call stores the result. */
#pragma once

#include "base/watcher.h"
#include "corpus/corpus.h"

struct upload {
    const char *name;
    struct slice bytes;
};

struct ingestion {
    const char *const *paths;
    size_t path_count;
    const struct upload *uploads;
    size_t upload_count;
    bool without_ocr;
    const char *ocr_languages, *embedder; /* NULL for the corpus's own, else the config's */
    int wake;
    struct watcher watcher;
};

/* What one call did. Starts as { 0 }. */
struct ingested {
    bool changed; /* also after a failure, which keeps the files that were finished */
    int64_t files_read, files_unchanged, files_removed, chunks_embedded, chunks_reused,
        embedding_us;
    struct buf problems; /* a line for each file that was not read whole; it is content */
    struct markers markers;
};

/* A file that is there already is replaced if its bytes have changed. */
MUST bool corpus_add(struct corpus *corpus, const struct ingestion *plan, struct ingested *out,
                     struct err *e);
MUST bool corpus_remove(struct corpus *corpus, const char *file_or_folder, struct ingested *out,
                        struct err *e);
void ingested_free(struct ingested *ingested);
/* Appends "PATH: cause" and a line feed. */
void ingest_add_problem(struct buf *out, const char *path, const char *note);
