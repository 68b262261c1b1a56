/* The libraries that read documents. */
#pragma once

#include "base/bytes.h"

/* Appends a line for each, with its version. */
void versions_add(struct buf *out);
