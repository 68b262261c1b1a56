/* The models that can be run: those of the config file, then those that were pulled or added. */
#pragma once

#include "config/config.h"

/* What to pull for a first try. */
extern const char starter_model[], starter_embedder[];

/* Starts as { 0 }. The texts in `settings` are borrowed from the config. */
struct model {
    char *id, *name, *path;
    char *description; /* may be NULL */
    struct settings settings;
    bool is_registered; /* its id finds it again */
    /* Recorded by `model pull` and `model add`; false and 0 for any other model. */
    bool embedder;
    int64_t context_length;
};

/* Finds a model by its id or name, in any letter case or as a unique prefix, or by the path of its
 * file. NULL or "" means the config's default_model, else the config's first model, else the first
 * chat model in the registry. Writes nothing, starts no worker and does not open the model. */
MUST bool model_resolve(const struct config *config, const char *id_or_file_or_null,
                        struct model *out, struct err *e);
/* The same without paths, for a name that came from another program. */
MUST bool model_find(const struct config *config, const char *id_or_null, struct model *out,
                     struct err *e);
/* As model_find(), but the default is the config's embedding_model, else the first embedder in the
 * registry. If there is none, it succeeds and leaves `out` empty. */
MUST bool model_find_embedder(const struct config *config, const char *id_or_null,
                              struct model *out, struct err *e);
void model_free(struct model *model);

struct models {
    struct model *list;
    size_t count;
};

/* Writes nothing and starts no worker. Call models_free() after a failure too. */
MUST bool models_load(const struct config *config, struct models *out, struct err *e);
void models_free(struct models *models);
/* Fills `into` with the reply to GET /api/models. Each file is opened and checked by a worker; one
 * that is unsound is reported there and is not a failure. */
MUST bool models_describe(const struct config *config, struct node into, struct err *e);
