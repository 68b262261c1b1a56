/* A set of documents to search: one vault object, or in memory only. Names of corpora and of files
 * are content, so no error here holds one. The process must be guarded. */
#pragma once

#include "corpus/contents.h"
#include "corpus/embedder.h"
#include "vault/object.h"

enum { NAME_LIMIT = 256 };

/* Begin with corpus_init(), and call corpus_close() whatever happens. */
struct corpus {
    const struct config *config;
    struct vault *vault;
    struct uuid id;
    struct buf name;
    struct object object; /* its `vault` is NULL unless the corpus is stored */
    struct contents contents;
    struct embedder embedder;
    struct analyzer *analyzer;
    struct wipes wipes; /* of the workers that have ended */
};

/* Makes an empty corpus in memory. */
void corpus_init(struct corpus *corpus, const struct config *config, struct vault *vault);
MUST bool corpus_check_name(const char *name, struct err *e);
/* By name, in any letter case, or by id or a unique prefix of four or more. An id needs no
 * passphrase, and is the only way to one that has been cleaned up. */
MUST bool corpus_find(struct vault *vault, const char *name_or_id, struct lifecycle *out,
                      struct err *e);
MUST bool corpus_read_name(struct vault *vault, const char *id, struct buf *name, struct err *e);
/* Reads a stored corpus. */
MUST bool corpus_open(struct corpus *corpus, const char *name_or_id, struct err *e);
/* Opens the stored corpus of that name so that it can be changed. If there is none, or if
 * `always_new`, it is made, with `retention`. With NULL for that, it is not. */
MUST bool corpus_hold(struct corpus *corpus, const char *name, const struct retention *retention,
                      bool always_new, struct err *e);
/* Stores the contents of a held corpus, under a new key. After a failure they are those that
 * are stored, or none. */
MUST bool corpus_save(struct corpus *corpus, struct err *e);
/* Fails if a stored corpus has ended; else takes in what others have changed. */
MUST bool corpus_refresh(struct corpus *corpus, struct err *e);
/* Starts the embedder that made the vectors, unless it runs, or is no longer there. */
MUST bool corpus_start_embedder(struct corpus *corpus, struct err *e);
/* Marks in `chosen` the files that `wanted` names: a path, the end of one, or a folder. Unless
 * `several`, there must be just one. `chosen` is for free(). */
MUST bool corpus_choose(const struct corpus *corpus, const char *wanted, bool several,
                        bool **chosen, struct err *e);
/* Ends the workers and frees the content. `id`, `object` and `wipes` stay. */
void corpus_forget(struct corpus *corpus);
void corpus_close(struct corpus *corpus);
