#include "base/settings.h"

enum { MOST_TOKENS = 1 << 24 };

const struct settings default_settings = {
    .max_tokens = SETTING_AUTO,
    .gpu_layers = SETTING_AUTO,
    .gpu_device = SETTING_AUTO,
    .ctx = 0,
    .threads = 0,
    .seed = SETTING_AUTO,
    .chat_context_token_budget = MOST_TOKENS,
    .chat_context_turn_limit = MOST_TOKENS,
    .chat_template = "auto",
    .temperature = 0.3,
    .top_p = 0.95,
    .prompt_lookup = true,
};

const char *const kernel_names[] = { "auto", "avx512", "avx2", "library", NULL };

#define SETTING(member, kind) FIELD(struct settings, member, kind)
const struct field answer_fields[] = {
    { SETTING(max_tokens, FIELD_INT), .min = SETTING_AUTO, .max = INT32_MAX },
    { SETTING(seed, FIELD_INT), .min = SETTING_AUTO, .max = INT64_MAX },
    { SETTING(chat_context_token_budget, FIELD_INT), .min = 1, .max = MOST_TOKENS },
    { SETTING(chat_context_turn_limit, FIELD_INT), .min = 1, .max = MOST_TOKENS },
    { SETTING(chat_template, FIELD_TEXT) },
    { SETTING(system, FIELD_TEXT) },
    { SETTING(temperature, FIELD_REAL), .min = 0, .max = 5 },
    { SETTING(top_p, FIELD_REAL), .min = 0, .max = 1 },
    { SETTING(frequency_penalty, FIELD_REAL), .min = -2, .max = 2 },
    { SETTING(presence_penalty, FIELD_REAL), .min = -2, .max = 2 },
    { 0 },
};

const struct field settings_fields[] = {
    { "answer", FIELD_GROUP, .group = answer_fields },
    { SETTING(gpu_layers, FIELD_INT), .min = SETTING_AUTO, .max = 99999 },
    { SETTING(gpu_device, FIELD_INT), .min = SETTING_AUTO, .max = 63 },
    { SETTING(ctx, FIELD_INT), .min = 0, .max = MOST_TOKENS },
    { SETTING(threads, FIELD_INT), .min = 0, .max = 256 },
    { SETTING(kernels, FIELD_CHOICE), .choices = kernel_names },
    { SETTING(prompt_lookup, FIELD_BOOL) },
    { 0 },
};
