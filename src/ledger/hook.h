/* The user's command that copies each checkpoint elsewhere. */
#pragma once

#include "ledger/anchor.h"

/* Runs `command`, unless it is NULL, and waits for it. Call it without the ledger's lock. */
MUST bool hook_run(const char *command, const struct anchor *anchor, struct err *e);
