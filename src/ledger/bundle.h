/* A bundle: some records, the path from each to a signed checkpoint, and the public key. Anyone can
 * check it, with nothing else. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/verify.h"

enum { BUNDLE_LIMIT = 256 << 20, MOST_DISCLOSURES = 100 };

/* Proves the records whose seqs, as int64_t, are in `seqs`, and the snapshots that they copy from.
 * With an empty `checkpoint` it signs a new one if that is needed, which the next
 * ledger_checkpoint() gives to the hook. */
MUST bool bundle_make(struct ledger *ledger, struct buf *seqs, struct slice checkpoint,
                      struct node out, struct err *e);
/* Appends each record, parsed, to the array `records`. `out->signed_records` is the size of the
 * ledger that they are part of. */
MUST bool bundle_verify(yyjson_val *bundle, const struct trust *trust, struct findings *out,
                        struct node records, struct err *e);
