/* STATE/models: the registry file, and a folder for each model whose files tacet made. The format
 * is in docs/models.md. */
#pragma once

#include "config/config.h"

/* A model's record. The texts are borrowed. */
struct entry {
    const char *id, *name;
    const char *folder; /* in the store; NULL when the file is not tacet's own */
    const char *file;   /* in `folder`, or else absolute */
    const char *added_at;
    bool embedder;
    int64_t context_length;
    yyjson_val *source;
};

struct store {
    struct entry *entries;
    size_t count;
    yyjson_doc *doc;
};

/* Writes nothing; a missing registry is an empty one. Call store_free() after a failure too. */
MUST bool store_load(const struct config *config, struct store *out, struct err *e);
void store_free(struct store *store);
/* Both are for the caller to free. */
char *store_path(const struct config *config, const char *name);
char *entry_path(const struct config *config, const struct entry *entry);
/* Records a model, in place of any of the same name. If another model has its id, its name serves
 * as the id. */
MUST bool store_add(const struct config *config, struct entry entry, struct err *e);
/* Forgets a model and deletes its folder, if it has one. */
MUST bool store_remove(const struct config *config, const char *id, bool *deleted, struct err *e);

/* The place where one process at a time builds a model. */
struct site {
    char *name;   /* as an entry's `folder` */
    char *folder; /* where the finished files belong */
    char *work;   /* for unfinished ones; it outlives a failure, so that a download can resume */
    int lock;     /* a descriptor of `work` */
};

/* Waits until no other process has the site of `model_name`, after calling `on_wait` if one does.
 * Call site_close() after a failure too. */
MUST bool site_open(const struct config *config, const char *model_name, void (*on_wait)(void),
                    struct site *out, struct err *e);
/* Makes `work` the model's folder, durably, with only the files named model*. */
MUST bool site_finish(const struct site *site, struct err *e);
void site_close(struct site *site);
/* Deletes the files in a folder of the store, but for those whose names start with `kept`. */
void store_clear_folder(const char *path, const char *kept_or_null);
