/* The health figures of a call: whole numbers of ten-thousandths, rounded down. */
#pragma once

#include "base/json.h"
#include "context/context.h"

/* Null when it is negative. */
void health_put_count(struct node parent, const char *key, int64_t count);
/* Null when `part` is negative or `whole` is not positive. */
void health_put_share(struct node health, const char *key, int64_t part, int64_t whole);
/* Appends the findings of a record's `health`, each with a sentence in `text`. */
void health_add_findings(yyjson_val *health, struct node list);
/* Sets `cache_miss`. `observation` may be NULL. */
void health_put_cache_miss(yyjson_val *snapshot, yyjson_val *observation, struct node call);
/* "healthy", "warning", "critical" or "overflow"; NULL for a figure that is null, and for the
 * cache_hit of a cold start, when there was nothing to hit. */
const char *health_band(yyjson_val *health, const char *key);
void health_put_bands(yyjson_val *health, struct node bands);
/* The figures that have bands. Ends with NULL. */
extern const char *const health_figures[];
