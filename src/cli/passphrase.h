/* Getting the vault's passphrase from the user. */
#pragma once

#include "base/bytes.h"

/* From the file that TACET_PASSPHRASE_FILE names, else from the terminal. Suits a vault's `ask`. */
MUST bool passphrase_ask(int attempt, struct buf *out, struct err *e);
/* From `file`, or if that is NULL typed twice. */
MUST bool passphrase_choose(const char *file, struct buf *out, struct err *e);
