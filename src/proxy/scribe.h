/* Writing analysed calls to the ledger, a group at a time, and owning up to those that it cannot.
 * One thread uses it. */
#pragma once

#include "proxy/conversations.h"
#include "proxy/recording.h"

enum gap_reason { GAP_UNWRITABLE, GAP_STALLED, GAP_UPGRADE, GAP_REASONS };

STAILQ_HEAD(halves, half);

/* Set the first three members, and leave the rest as { 0 }. */
struct scribe {
    struct vault *vault;
    struct recording_plan plan;
    void (*warn)(const char *message);

    struct recording recording;
    struct conversations conversations;
    struct gap gaps[GAP_REASONS]; /* that are yet to be recorded */
    ino_t file;                   /* of the ledger that was last written */
    int64_t last_seq, ledgers;    /* its length then, and how many there have been */
    bool told_of_ledger, told_of_vault;
};

/* Writes the gaps and then the group, and frees each tap whose reply is in it. */
void scribe_write(struct scribe *scribe, struct halves *group);
bool scribe_has_gaps(const struct scribe *scribe);
/* Begins a new recording if the present one has expired or been cleaned up. */
void scribe_renew(struct scribe *scribe);
void scribe_end(struct scribe *scribe);
