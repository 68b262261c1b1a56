/* What confined workers do with model files, which are hostile input. */
#pragma once

#include "base/json.h"

/* How long work reports to the user. */
struct progress {
    void (*show)(const char *label, uint64_t done, uint64_t total, bool counts_bytes);
    void (*waiting)(void); /* for another process that has the same job */
};

/* Opens and checks a GGUF file. `*facts` is an object with architecture, quantization, size_bytes,
 * context_length and embedder. */
MUST bool job_inspect(const char *path, yyjson_doc **facts, struct err *e);
/* Fails unless a worker starts, confines itself and loads the library. */
MUST bool job_probe(struct err *e);
/* Runs a plan of role_import() in engine/roles.h. A set-up failure is a fault of the input. */
MUST bool job_import(struct node plan, const struct progress *progress, struct err *e);
