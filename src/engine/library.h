/* Starting llama.cpp inside a confined worker. */
#pragma once

#include <stdint.h>

#include "os/confine.h"

struct library_plan {
    const char *model;          /* readable, with its other parts if it is split; may be NULL */
    const struct grant *grants; /* anything more that the role needs */
    size_t grant_count;
    bool gpu;
    int64_t gpu_device; /* negative: let llama.cpp choose */
};

/* Confines this process, then initialises the library. */
MUST bool library_start(const struct library_plan *plan, struct err *e);
/* The first error that the library logged since the last call, or "". It may quote its input, so
 * never pass it on once content has been read. */
const char *library_take_error(void);
