/* The config file and the state folder. */
#pragma once

#include "base/settings.h"
#include "config/proxy.h"

enum mode { MODE_SECURE, MODE_STANDARD, MODE_AIR_GAPPED };
extern const char *const mode_names[];

struct config_model {
    const char *id, *name, *description;
    char *model_path; /* with ~ and the config file's folder applied */
    struct settings settings;
};

struct config {
    char *path;  /* where the file is, or would be */
    char *state; /* the state folder; it may not exist yet */
    bool found;
    const char *default_model; /* NULL when the file names none */
    int default_mode;
    const char *llama_path;                                /* accepted and unused */
    const char *checkpoint_hook;                           /* a shell command, or NULL */
    const char *embedding_model, *ocr_languages;           /* may be NULL */
    int64_t max_engines, queue_seconds, chat_idle_seconds; /* of the server */
    struct proxy_settings proxy;
    struct settings settings;
    /* The [[models]] tables. A lone model_path is one more, with the id "default". */
    struct config_model *models;
    size_t model_count;
    yyjson_doc *doc; /* owns the strings */
};

/* `path` is NULL for the usual place, where the file may be missing. Writes nothing. Call
 * config_free() after a failure too. */
MUST bool config_load(const char *path, struct config *out, struct err *e);
void config_free(struct config *config);
