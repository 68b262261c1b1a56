/* Loading a model so that it fits, on the processor or a GPU. */
#pragma once

#include <llama.h>

#include "base/settings.h"

struct load_plan {
    const char *type, *model;
    int64_t available_memory;
    bool gpu; /* whether to look for one */
    struct settings settings;
};
extern const struct field load_plan_fields[];

struct loaded {
    struct llama_model *model;
    const struct llama_vocab *vocab;
    struct llama_context *context;
    const char *kernels;
    ggml_backend_dev_t gpu; /* NULL when no layer is on one */
    int32_t gpu_layers;
    uint32_t window;
    uint64_t host_weights; /* bytes */
};

/* Confines this process and loads the weights. */
MUST bool loader_open(const struct load_plan *plan, struct loaded *out, struct err *e);
/* Makes the context, with the longest window that fits unless the settings name one. */
MUST bool loader_make_context(const struct load_plan *plan, struct llama_context_params params,
                              struct loaded *loaded, struct err *e);
/* Sets in `out` what is running, and where. */
void loader_describe(const struct loaded *loaded, struct node out);
