/* Finding and describing the vault's objects. Nothing here needs the passphrase. */
#pragma once

#include "vault/lifecycle.h"

/* Appends a struct uuid for each object of the kind that still opens. */
MUST bool catalog_usable(struct vault *vault, enum object_kind kind, struct buf *ids,
                         struct err *e);
/* By id or unique prefix, in any state. */
MUST bool catalog_find(struct vault *vault, enum object_kind kind, const char *prefix,
                       struct lifecycle *out, struct err *e);
/* Appends to `rows` an object for each one of the kind, newest first: its id, its facts, the
 * outcome of its cleanup, and `lifecycle`. */
MUST bool catalog_list(struct vault *vault, enum object_kind kind, struct node rows, struct err *e);
/* The reply to a change: the id, `message`, and the life cycle with `lifecycle_state`. */
MUST bool catalog_outcome(struct vault *vault, enum object_kind kind, const char *id,
                          const char *message, struct node out, struct err *e);
/* The stored report with `lifecycle`, `erasure` and `cleanup` as they are now, for node_free(). */
MUST bool catalog_report(const struct vault *vault, const struct lifecycle *l, struct node *out,
                         struct err *e);
/* Brings a report up to date in that way. */
void catalog_amend_report(const struct lifecycle *l, struct node report);
