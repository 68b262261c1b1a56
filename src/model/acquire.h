/* The ways a model gets into the registry. They stop at a signal caught by os/interrupt.h. */
#pragma once

#include "config/config.h"
#include "model/jobs.h"
#include "model/registry.h"

/* `spec` is OWNER/NAME[:QUANT]. If that model is here and sound, the network is not used, and
 * `*fetched` is false. */
MUST bool model_pull(const struct config *config, const char *spec, const struct progress *progress,
                     struct model *out, bool *fetched, struct err *e);
/* `spec` is FILE.gguf, FOLDER[:QUANT] or ollama:NAME[:TAG]. Only a folder's model is copied. */
MUST bool model_add(const struct config *config, const char *spec, const struct progress *progress,
                    struct model *out, struct err *e);
