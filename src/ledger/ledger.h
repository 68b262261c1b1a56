/* The one audit log: signed, hash-chained, and free of content. docs/formats.md has the format.
 * Any number of processes and threads may append at once. */
#pragma once

#include "config/config.h"
#include "ledger/hash.h"

/* Holds no descriptor and no secret between calls. Starts as { 0 }. */
struct ledger {
    char *folder;
    const char *hook;      /* borrowed from the config; may be NULL */
    _Atomic bool unsealed; /* has appended since its last checkpoint */
    _Atomic bool uncopied; /* has signed one that the hook is yet to take */
    int64_t sign_every;    /* records */
};

/* Where a record went. */
struct ledger_mark {
    int64_t seq;
    struct hex hash; /* its chain_hash */
};

struct ledger_entry {
    const char *type;
    /* An object without fractions. The ledger adds seq, prev_hash, record_hash, chain_hash, type,
     * time_ms and v, so those keys are refused at the top level. */
    struct node record;
    struct ledger_mark mark; /* set by a successful append */
};

/* Touches no file. */
void ledger_init(struct ledger *ledger, const struct config *config);
/* Returns once the record is on disk, at the cost of one fdatasync. It refuses to go on from
 * fewer records than were signed. `mark` may be NULL. */
MUST bool ledger_append(struct ledger *ledger, const char *type, struct node record,
                        struct ledger_mark *mark, struct err *e);
/* The same for several records in a row, under one fdatasync. A crash may keep only the first few.
 */
MUST bool ledger_append_all(struct ledger *ledger, struct ledger_entry *entries, size_t count,
                            struct err *e);
/* Signs a checkpoint and runs the hook, if this handle has appended or signed since it last did;
 * otherwise it costs nothing. Call it when idle. After a failure the records are safe, but not yet
 * signed or not yet copied elsewhere, so it deserves a warning and no more. */
MUST bool ledger_checkpoint(struct ledger *ledger, struct err *e);
void ledger_free(struct ledger *ledger);
