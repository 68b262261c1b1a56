/* Texts in a bundle, each with the key that ties it to one hash of the ledger and to no other. */
#pragma once

#include "ledger/skeleton.h"

/* Sets `text`, or `base64` if it is not UTF-8, and its own `key`. */
void disclosure_put(struct node out, struct hash recording_key, struct slice text);
/* Checks one of a bundle's `disclosures` against its snapshot, and against its observation, which
 * is NULL if the bundle has none. Errors speak of it as "it". */
MUST bool disclosure_check(yyjson_val *disclosure, yyjson_val *snapshot,
                           const struct skeleton *skeleton, yyjson_val *observation, struct err *e);
