/* What a session left on disk. */
#pragma once

#include "base/json.h"

/* Adds to `list` each file under `folder` that has changed since `since_ms`, whoever changed it, up
 * to a number that keeps a report readable. Returns how many there are. */
int64_t artifacts_scan(const char *folder, int64_t since_ms, struct node list);
