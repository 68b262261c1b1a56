/* What --version prints. */
#pragma once

#include "base/err.h"

/* tacet's own, then a line for each library, the workers' too. A worker that cannot start is a
 * failure, after the rest has been printed. */
MUST bool version_print(struct err *e);
