/* The files beside the records: the key pair, the latest checkpoint, and the tree file, which
 * keeps every hash of the tree so that signing and proving need not read all the lines. */
#pragma once

#include "ledger/note.h"
#include "ledger/records.h"

#define ANCHOR_CHECKPOINT "checkpoint"
#define ANCHOR_PUBLIC_KEY "public-key"
#define ANCHOR_TREE "tree"

/* Ends the message of a ledger that cannot be continued. */
extern const char anchor_advice[];

/* A missing file leaves `out` empty. */
MUST bool anchor_read(const char *folder, const char *name, struct buf *out, struct err *e);

/* Starts as { 0 }. */
struct anchor {
    struct note_key key;
    struct checkpoint checkpoint;
    struct buf note;
    bool fresh; /* signed just now */
};

/* Each needs the writer's lock on the records. */

/* Makes the key pair if there is none yet. */
MUST bool anchor_key(const char *folder, struct note_key *out, struct err *e);
/* Signs all the whole lines, unless that is done already. It refuses when they no longer lead on
 * from the last checkpoint. `distrust_tree` has the tree file made again from the lines. */
MUST bool anchor_sign(const char *folder, const struct records *records, bool distrust_tree,
                      struct anchor *out, struct err *e);
void anchor_free(struct anchor *anchor);
