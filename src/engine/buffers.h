/* Every buffer that ggml allocates passes through here. Those in ordinary memory are left to the
 * keepers. Those of a GPU, which no keeper can reach, are cleared and read back before release. */
#pragma once

#include "base/json.h"

/* Ordinary memory set aside for the KV cache and for computing, whether touched yet or not. */
uint64_t buffers_host_bytes(void);
/* Adds to `list` the kind ("kv" or "compute"), start and size of each of those buffers. */
void buffers_describe(struct node list);
/* Clears and reads back the device buffers that are still allocated. */
void buffers_clear_devices(void);
/* Sets in `out` what was done to device buffers so far. */
void buffers_report(struct node out);
