/* Turning a publisher's safetensors into GGUF. All of the input is hostile. The worker ends with
 * its one job, so what lives as long as that job is never freed. */
#pragma once

#include <gguf.h>

#include "base/json.h"

/* A tensor of the GGUF file, and where it comes from. */
struct tensor {
    char source[96], name[GGML_MAX_NAME];
    int64_t width;
    int64_t rows;        /* 0 for a vector */
    int64_t source_rows; /* if the source has more, of which the first are taken */
    int64_t head_rows;   /* if the halves of each head of this many rows are to be interleaved */
    bool exact;          /* stays F32, as vectors do */
    const float *values; /* for a vector that is computed and has no source */
    /* Set by safetensors_locate(). */
    bool found;
    int fd;
    uint64_t offset;
    enum ggml_type stored;
};

struct import {
    const char *name;
    yyjson_val *files; /* the path of each file, by its name in the repository */
    yyjson_val *config;
    const char *architecture; /* GGUF's name for it */
    struct gguf_context *out;
    struct tensor *tensors;
    size_t tensor_count;
    const char *const *unused; /* patterns of source tensors to pass over; ends with NULL */
};

/* A failure for something that a GGUF file made by others may well have. */
#define refuse(e, format, ...)                                                                     \
    fail_setup(e,                                                                                  \
               "the import does not carry over " format "; pull a GGUF repository of this "        \
               "model instead",                                                                    \
               __VA_ARGS__)

/* source.c: the repository's small files. One that is absent reads as NULL. */
MUST bool source_text(const struct import *import, const char *name, const char **out,
                      struct err *e);
MUST bool source_json(const struct import *import, const char *name, yyjson_val **out,
                      struct err *e);
/* Absent and null are the same. */
yyjson_val *setting(yyjson_val *object, const char *key);
/* Each keeps `*value` as the default if the key is absent; with a default of 0 it is required. */
MUST bool setting_count(yyjson_val *object, const char *key, int64_t most, int64_t *value,
                        struct err *e);
MUST bool setting_real(yyjson_val *object, const char *key, double *value, struct err *e);
/* `allowed` is a JSON array of the values that a key may have if it is there. */
struct constraint {
    const char *key, *allowed;
};
/* The table ends with { 0 }. */
MUST bool settings_check(yyjson_val *object, const struct constraint *constraints, struct err *e);

/* layout.c: what the architectures share. */
struct shape {
    int64_t vocabulary, positions, width, inner_width, layers, heads;
};
/* Reads the shape and records all but `positions`. */
MUST bool layout_begin(struct import *import, struct shape *shape, struct err *e);
/* Both put the architecture's name before `key`. */
void layout_count(const struct import *import, const char *key, int64_t value);
void layout_real(const struct import *import, const char *key, double value);
void layout_add(struct import *import, const char *source, const char *name, struct tensor tensor);

/* llama.c and bert.c: each records the settings and the vocabulary, and lists the tensors. */
MUST bool llama_layout(struct import *import, struct err *e);
MUST bool bert_layout(struct import *import, struct err *e);

/* prefixes.c: records what goes before an embedder's queries and passages, or empty texts. */
MUST bool prefixes_write(const struct import *import, struct err *e);

/* safetensors.c: finds every tensor in the files that the array `names` lists. */
MUST bool safetensors_locate(struct import *import, yyjson_val *names, struct err *e);

/* weights.c: writes the file, with matrices as `type`, or as they are stored for GGML_TYPE_COUNT.
 * `report` is called on this thread. */
MUST bool weights_write(const struct import *import, enum ggml_type type, const char *path,
                        void (*report)(uint64_t done, uint64_t total), struct err *e);
