/* How a model is run. The defaults, the config file, the model's entry in it and the command line
 * each override the one before. */
#pragma once

#include "base/schema.h"

enum { SETTING_AUTO = -1 };

struct settings {
    int64_t max_tokens; /* SETTING_AUTO or 0: until the model stops */
    int64_t gpu_layers, gpu_device, ctx, threads, seed;
    int64_t chat_context_token_budget, chat_context_turn_limit;
    const char *chat_template;
    const char *system; /* NULL for the model's own, if it has one */
    double temperature, top_p, frequency_penalty, presence_penalty;
    int kernels;
    bool prompt_lookup;
};

extern const struct settings default_settings;
extern const struct field settings_fields[];
/* Those of them that an engine can change once it has loaded its model. */
extern const struct field answer_fields[];
/* Indexed by `kernels`. */
extern const char *const kernel_names[];
