/* A session's transcript and, if the session is persistent, its copy in the vault. */
#pragma once

#include "model/registry.h"
#include "session/transcript.h"
#include "vault/object.h"

/* Starts as { 0 }. Call retained_close() after a failure too. */
struct retained {
    struct transcript transcript;
    struct object object;
    struct buf model; /* once read: what finds the model again */
    struct buf
        corpora; /* a struct uuid for each stored one that it has answered from, the latest last */
};

/* By id or unique prefix. The process must be guarded. */
MUST bool retained_read(struct vault *vault, const char *prefix, struct retained *out,
                        struct err *e);
/* Sets `session_id`, `model`, `system` and `turns`. */
void retained_write(const struct retained *session, struct node out);
/* Call it before retained_hold(). */
void retained_bind(struct retained *session, const char *corpus_id);
/* Appends a struct uuid for each retained session that has answered from the corpus. */
MUST bool retained_quoting(struct vault *vault, const char *corpus_id, struct buf *ids,
                           struct err *e);
/* Names those sessions in the reply to a corpus's cleanup, and cleans them up too if `destroy`. */
MUST bool retained_settle_quoting(struct vault *vault, const struct buf *ids, bool destroy,
                                  struct node reply, struct err *e);
/* Fills the report that stands until the session has ended. */
void retained_describe_unfinished(struct uuid id, const struct model *model, struct node report);
/* Makes it `active`: the stored session that was read, or else a new one. If the process dies now,
 * it keeps its turns and a report that says that nothing was measured. */
MUST bool retained_hold(struct retained *session, struct vault *vault, struct uuid id,
                        const struct model *model, struct retention retention, struct err *e);
/* If it is held, the turn is on disk when this succeeds. */
MUST bool retained_add_turn(struct retained *session, struct slice prompt, struct slice answer,
                            struct err *e);
/* Wipes the content. */
void retained_forget(struct retained *session);
void retained_close(struct retained *session);
/* The report of any session that has ended: from the vault, else from the ledger. */
MUST bool retained_report(struct vault *vault, const char *prefix, struct node *out, struct err *e);
