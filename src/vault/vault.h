/* The only code that writes content to disk; docs/formats-vault.md has the layout. object.h reads
 * and writes an object, catalog.h finds and describes them, retention.h ends them, and keys.h has
 * the passphrase. Each call locks the vault while it runs, so processes and threads may share one.
 */
#pragma once

#include "ledger/ledger.h"

struct vault {
    const char *state; /* the state folder; borrowed */
    struct ledger *ledger;
    /* Gets the passphrase when a key is needed; `attempt` counts from 0. If this is NULL, the call
     * that needed it fails. */
    bool (*ask)(int attempt, struct buf *passphrase, struct err *e);
    struct hash wrapping_key; /* what the passphrase gave, so that it is asked for once */
};

enum place { PLACE_LIVE, PLACE_ENDED, PLACE_REPORTS, PLACE_OBJECTS, PLACE_KEYS, PLACES };

/* The folder or, given an id, that object's file or folder in it. For the caller to free. */
char *vault_path(const struct vault *vault, enum place place, const char *id_or_null);
/* Whether anything was ever stored. */
bool vault_exists(const struct vault *vault);
/* Creates the folders if there are none, and holds the lock until `*fd` is closed. */
MUST bool vault_lock(const struct vault *vault, int *fd, struct err *e);
/* Replaces an object's registry entry or report. The vault must be locked. */
MUST bool vault_store(const struct vault *vault, enum place place, const char *id, struct node json,
                      struct err *e);
/* Appends a struct uuid for each object that has something in that place. */
MUST bool vault_ids(const struct vault *vault, enum place place, struct buf *ids, struct err *e);
