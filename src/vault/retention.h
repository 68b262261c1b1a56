/* The one retention engine, for every kind of object. Nothing here needs the passphrase. */
#pragma once

#include "vault/lifecycle.h"

/* What a reconciliation found, for one kind of object. Starts as { 0 }. */
struct tally {
    int64_t scanned, changed, orphaned, abandoned_active;
    struct buf notes; /* a line for each change or problem */
};

struct tallies {
    struct tally of[OBJECT_KINDS];
};

/* Cleans up what has expired, finishes interrupted cleanups, removes orphans, settles the objects
 * of processes that died, and writes the ledger records that are owed. `id` is NULL for all. It
 * creates nothing when there is no vault. One object's failure does not stop the others. */
MUST bool retention_reconcile(struct vault *vault, const char *id, struct tallies *out,
                              struct err *e);
/* Sets `scanned changed orphaned abandoned_active unchanged notes`. */
void tally_write(const struct tally *tally, struct node out);
void tallies_free(struct tallies *tallies);

/* RETAIN_EPHEMERAL cleans the object up as soon as no process holds it. */
MUST bool retention_set(struct vault *vault, const char *id, struct retention retention,
                        struct err *e);
/* Destroys the key, overwrites, unlinks, checks and records. A process that is using the object
 * learns of it by its next call. One that is already cleaned up succeeds. */
MUST bool retention_cleanup(struct vault *vault, const char *id, enum cleanup_reason reason,
                            struct err *e);
/* Cleans up every object, and then destroys the vault with its reports and its passphrase. It works
 * on a damaged vault too. */
MUST bool retention_erase_all(struct vault *vault, int64_t *objects, struct err *e);
