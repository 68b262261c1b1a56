/* What is said of many calls together. */
#pragma once

#include "context/calls.h"

/* Prepares `out` for overview_add_health(), whose context is the result's address. It ends with the
 * latest call's `health` and `bands`, and every call's `events` and `findings`. */
struct node overview_of_health(struct node out);
call_visitor overview_add_health;

/* Sets the snapshots that have no observation, the reverse, and the recorded gaps. `session` is a
 * whole id, or NULL. */
MUST bool overview_reconcile(const struct records *records, const char *session, struct node out,
                             struct err *e);
