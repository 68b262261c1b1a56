/* The commands that retained sessions and corpora have in common. */
#pragma once

#include "cli/command.h"

struct kept {
    enum object_kind kind;
    const char *operand; /* for the help */
    bool (*find)(struct app *app, const char *operand, struct lifecycle *out, struct err *e);
    /* Runs after a cleanup, and may add to its reply. May be NULL. */
    bool (*cleaned)(struct app *app, const char *id, struct node reply, struct err *e);
};

/* Prints the rows of catalog_list(). `state_key` names a fact to show in place of the life cycle's
 * state. */
MUST bool kept_show_table(struct node listed, enum object_kind kind, const char *state_key,
                          const char *if_none, struct err *e);
MUST bool kept_retain(struct app *app, const struct kept *kept, struct err *e);
/* `extra` is one more flag, or { 0 }. */
MUST bool kept_cleanup(struct app *app, const struct kept *kept, struct flag extra, struct err *e);
MUST bool kept_reconcile(struct app *app, const struct kept *kept, struct err *e);
/* Reads "90m", "12h", "7d", a number of minutes or "forever". NULL changes nothing. */
MUST bool kept_duration(const char *flag, const char *text, struct retention *out, struct err *e);
/* Appends "until it is cleaned up", "until TIME" or "-" for a `lifecycle` object. */
void kept_add_until(struct buf *out, yyjson_val *lifecycle);
