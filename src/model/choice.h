/* Which of a repository's GGUF files make up a model. */
#pragma once

#include "model/hub.h"
#include "model/install.h"

enum { MOST_PARTS = 999 };

struct choice {
    struct quantization_name quantization; /* empty if the file's name shows none */
    const struct hub_file *parts[MOST_PARTS];
    size_t count; /* 0 when nothing suits */
};

/* `wanted` is a quantization, or "" for the usual trade of size against quality. `offered` gets the
 * quantizations that there are. Fails if a split model lacks a part. */
MUST bool choose_gguf(const struct hub *hub, const char *wanted, struct choice *out,
                      struct buf *offered, struct err *e);
