/* The steps that pulling and adding share. */
#pragma once

#include "model/acquire.h"
#include "model/store.h"

/* What the import makes unless it is asked for something else. */
#define IMPORT_QUANTIZATION "Q8_0"

struct quantization_name {
    char text[32];
};
/* The QUANT of NAME:QUANT, in upper case. */
MUST bool quantization_read(const char *text, struct quantization_name *out, struct err *e);

/* Where an import gets its files. */
struct supplier {
    /* Sets `*path`, for the caller to free, to where a file of the repository lies, or to NULL if
     * there is no such file. It records the file's hash in the entry's source. */
    bool (*get)(void *context, const char *name, char **path, struct err *e);
    /* May be NULL. Is told the array of weight files before any of them is asked for. */
    bool (*expect)(void *context, yyjson_val *names, struct err *e);
    void *context;
};

/* Leaves model.gguf in the site's work folder. Settings are checked before the weights are asked
 * for. If the model is refused, the folder is emptied. */
MUST bool install_import(const struct site *site, const struct supplier *supplier, const char *name,
                         const char *quantization, const struct progress *progress, struct err *e);
/* Has a worker check the entry's file, which is in the work folder if there is a site, and records
 * it. */
MUST bool install_record(const struct config *config, const struct site *site_or_null,
                         struct entry entry, struct node source, struct model *out, struct err *e);
