/* Ollama's store of models, which is only ever read. */
#pragma once

#include "base/json.h"

/* Finds the GGUF file of [[HOST/]NAMESPACE/]NAME[:TAG]. `*path` is for the caller to free. */
MUST bool ollama_locate(const char *name, char **path, struct err *e);
