/* Reading model calls back from the ledger. A call is a snapshot with its observation's fields. */
#pragma once

#include "ledger/records.h"

typedef bool call_visitor(void *context, yyjson_val *call, struct err *e);

/* Oldest first. `session` is an id or a prefix; NULL for all. The skeleton is left out. */
MUST bool calls_each(const struct records *records, const char *session, call_visitor *visit,
                     void *context, struct err *e);

struct stretch {
    const char *session;         /* a whole id, or NULL */
    int64_t first_seq, last_seq; /* of the snapshots; 0 for no limit */
};

/* The same, reading nothing before `first_seq`. */
MUST bool calls_within(const struct records *records, struct stretch which, call_visitor *visit,
                       void *context, struct err *e);
/* The call whose snapshot has this id or prefix, else the last of the session that has; NULL for
 * the latest of all. It has `blocks`, the expanded skeleton. */
MUST bool calls_find(const struct records *records, const char *id, yyjson_doc **out,
                     struct err *e);
/* The call of the same session before this one. */
MUST bool calls_before(const struct records *records, yyjson_val *call, yyjson_doc **out,
                       struct err *e);
/* Sets `from`, `to`, `token_change`, `common_prefix` and `blocks`, each with its `change`. */
void calls_diff(yyjson_val *from, yyjson_val *to, struct node out);
