/* The flags that choose a model and override its settings. */
#pragma once

#include "cli/command.h"
#include "model/registry.h"

/* Starts as { 0 }. */
struct model_flags {
    const char *model, *settings[MOST_FLAGS];
    bool no_lookup;
};

/* Appends to a table of MOST_FLAGS. Those that shape an answer are left out unless `answers`. */
void model_flags_add(struct model_flags *words, bool answers, struct flag *flags);
MUST bool model_flags_apply(const struct model_flags *words, struct settings *settings,
                            struct err *e);
/* `otherwise` names the model if no flag did; NULL for the default. */
MUST bool model_flags_resolve(const struct model_flags *words, const struct config *config,
                              const char *otherwise, struct model *out, struct err *e);
