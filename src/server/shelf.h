/* Corpora that are in memory only. Between uses each is encrypted under a key of its own, so that a
 * scan finds its text only while a session has it open. Every `id` here is a whole one. */
#pragma once

#include "server/server.h"

/* Puts in `corpus`, which is initialised, the one from here, or else the one from the vault. */
MUST bool shelf_open(struct server *server, const char *id_or_name, struct corpus *corpus,
                     struct err *e);
/* Sets `*id` if `wanted` is the id of one here, in any letter case. */
bool shelf_find(struct server *server, const char *wanted, struct uuid *id);
/* Fails once it has expired or been cleaned up. */
MUST bool shelf_check(struct server *server, const char *id, struct err *e);
void shelf_put(struct server *server, const struct corpus *corpus);
/* `report` must hold no content. */
void shelf_keep_report(struct server *server, const char *id, struct node report);
/* Appends a row for each, or for the one with this id. */
void shelf_list(struct server *server, const char *id_or_null, struct node rows);
MUST bool shelf_report(struct server *server, const char *id, struct node *out, struct err *e);
/* Each fills `reply` as catalog_outcome() does. `retention` may be NULL, to change nothing. */
MUST bool shelf_retain(struct server *server, const char *id, const struct retention *retention,
                       struct node reply, struct err *e);
MUST bool shelf_cleanup(struct server *server, const char *id, enum cleanup_reason reason,
                        int64_t *ledger_seq, struct err *e);
/* Cleans up those that have expired, or all. */
void shelf_sweep(struct server *server, bool all);
void shelf_free(struct server *server);
