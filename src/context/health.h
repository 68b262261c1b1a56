/* The health figures of a call: whole numbers of ten-thousandths, rounded down. */
#pragma once

#include "context/context.h"
#include "ledger/skeleton.h"

/* Null when `whole` is 0. */
void health_put_share(struct node health, const char *key, int64_t part, int64_t whole);
/* Sets the figures that are known before the call. `earlier` is empty for a session's first. */
void health_measure(const struct context *context, const struct skeleton *now,
                    const struct skeleton *earlier, int64_t earlier_tokens, struct node health);
/* "healthy", "warning", "critical" or "overflow"; NULL for a figure that is null, and for the
 * cache_hit of a cold start, when there was nothing to hit. */
const char *health_band(yyjson_val *health, const char *key);
void health_put_bands(yyjson_val *health, struct node bands);
/* The figures that have bands. Ends with NULL. */
extern const char *const health_figures[];
