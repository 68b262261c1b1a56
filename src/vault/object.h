/* An object has a log, which grows by records, and a body, which is replaced whole. One handle at a
 * time may hold it, and so write; any number may read. Once it has expired or been cleaned up,
 * every call here says so, except object_finish(). */
#pragma once

#include "vault/keys.h"
#include "vault/lifecycle.h"

enum { OBJECT_RECORD_LIMIT = 256 << 20 };

/* Starts as { 0 }. Call object_close() after a failure too. */
struct object {
    struct vault *vault;
    struct uuid id;
    struct object_keys keys;
    uint64_t generation; /* of the body that these keys open; 0 for none */
    bool holding;
    int log;
    off_t log_end;
};

/* What the owner keeps in clear, so free of content. A node that is { 0 } changes nothing. */
struct object_notes {
    struct node facts; /* for the object's row in catalog_list() */
    struct node report;
};

struct object_plan {
    enum object_kind kind;
    struct uuid id;
    struct slice label; /* the log's first record */
    struct retention retention;
    struct object_notes notes;
};

/* Holds the new object. If this process dies with it held, reconciliation finds it abandoned. */
MUST bool object_create(struct vault *vault, const struct object_plan *plan, struct object *out,
                        struct err *e);
MUST bool object_open(struct vault *vault, const char *id, struct object *out, struct err *e);
/* Fails at once if another handle holds it. Hold it before reading what you mean to change. */
MUST bool object_hold(struct object *object, struct object_notes notes, struct err *e);
/* Stores the notes and lets the object go. If it was cleaned up meanwhile it stays so. */
MUST bool object_finish(struct object *object, enum object_state state, const char *note,
                        struct object_notes notes, struct err *e);
void object_close(struct object *object);
/* Fails if the object is no longer usable. Says whether the body was replaced since this handle
 * read or wrote it. */
MUST bool object_check(struct object *object, bool *body_changed, struct err *e);

/* Durable when it succeeds, at a cost that does not depend on the log's length. */
MUST bool object_append(struct object *object, struct slice record, struct err *e);
/* Calls `visit` for each record in order, the label first. */
MUST bool object_read_log(struct object *object,
                          bool (*visit)(void *context, struct slice record, struct err *e),
                          void *context, struct err *e);
/* Durable and atomic. The new body gets a new key and the old key is destroyed, so no earlier copy
 * of the ciphertext opens any more. */
MUST bool object_write_body(struct object *object, struct slice body, struct err *e);
/* Replaces `out`, which stays empty if there is no body yet. */
MUST bool object_read_body(struct object *object, struct buf *out, struct err *e);

/* For reconciliation, under the vault's lock. */
struct object_survey {
    bool whole; /* it has its key, its log, and the body that the key names */
    bool in_use, has_body, under_passphrase;
};
/* Also shreds what an interrupted write left beside a whole object's files. */
MUST bool object_survey(const struct vault *vault, const char *id, struct object_survey *out,
                        struct err *e);
