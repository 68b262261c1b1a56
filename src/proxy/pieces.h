/* Stored content: bodies in a recording's log. A client sends its history again on every turn, so
 * bodies are cut into pieces by their content and each piece is kept once. */
#pragma once

#include "ledger/marks.h"
#include "vault/object.h"

/* Starts as { 0 }. */
struct pieces {
    struct buf pending;
    struct marks known;
    size_t known_count;
};

/* The label of a recording's object. */
extern const char pieces_label[];

/* `hash` is the body's, as the ledger has it. */
void pieces_add(struct pieces *pieces, const struct object *object, const struct hex *hash,
                struct slice body);
/* Makes what was added durable, or fails and drops it. */
MUST bool pieces_flush(struct pieces *pieces, struct object *object, struct err *e);
void pieces_free(struct pieces *pieces);

/* Appends the body that has this hash, and checks that it does. */
MUST bool pieces_read(struct object *object, const char *hash, struct buf *out, struct err *e);
