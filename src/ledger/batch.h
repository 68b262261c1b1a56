/* Several records under one lock and one fdatasync, where a record may name the seq of the one
 * before it. Do not call the vault while a batch is open: it takes the two locks the other way. */
#pragma once

#include "ledger/records.h"

/* Starts as { 0 }. After a commit it can begin again; after a failure, once it has been freed. */
struct batch {
    struct ledger *ledger;
    struct ledger_mark last; /* of the record that was added last */
    struct buf lines;
    int64_t before;
    struct records records;
    struct line scratch;
};

MUST bool batch_begin(struct batch *batch, struct ledger *ledger, struct err *e);
/* A record that is refused leaves the batch as it was. */
MUST bool batch_add(struct batch *batch, const char *type, struct node record, struct err *e);
MUST bool batch_commit(struct batch *batch, struct err *e);
/* Drops what was not committed. */
void batch_free(struct batch *batch);
