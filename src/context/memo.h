/* A client sends its history again on every turn, and BLAKE3 is slow on texts of a few kilobytes.
 * This remembers the hashes of recent ones, and nothing of the texts. Threads may share one. */
#pragma once

#include "ledger/hash.h"

struct memo *memo_new(void);
/* hash_content(). `memo` may be NULL. */
struct hash memo_hash(struct memo *memo, struct hash key, struct slice text);
void memo_free(struct memo *memo);
