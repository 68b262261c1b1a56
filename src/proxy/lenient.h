/* JSON as clients and providers really write it. */
#pragma once

#include "base/json.h"

/* Takes bytes that are not UTF-8 and halves of surrogate pairs, each as U+FFFD, and NaN. NULL if it
 * is not JSON even so. */
yyjson_doc *lenient_parse(struct slice text);
/* Visits each JSON value of a reply: one object, NDJSON, an array, or server-sent events. It may
 * have been cut anywhere. What does not parse is passed over. */
void lenient_each(struct slice body, void (*visit)(void *context, yyjson_val *value),
                  void *context);
