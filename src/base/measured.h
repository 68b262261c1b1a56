/* In a report, a value is measured or says why it is not. */
#pragma once

#include "base/json.h"

void put_unmeasured(struct node parent, const char *key, const char *reason);
/* A negative count was not measured. */
void put_bytes(struct node parent, const char *key, int64_t bytes, const char *why_not);
