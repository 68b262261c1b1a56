/* One run of the proxy: an object in the vault, with the key of its hashes, and a marker file that
 * tells the next run if this one never finished. */
#pragma once

#include "ledger/batch.h"
#include "proxy/pieces.h"

struct recording_plan {
    bool stores_content;
    struct retention retention;
};

/* Starts as { 0 }. */
struct recording {
    struct object object;
    struct pieces pieces;
    char *marker_path;
    int marker;
};

/* Calls that went through and are not in the ledger. Starts as { 0 }. */
struct gap {
    int64_t snapshots, observations;
    int64_t from_ms, to_ms;
};

void gap_widen(struct gap *gap, int64_t snapshots, int64_t observations, int64_t from_ms);
/* Sets the members of a `gap` record. */
void gap_write(const struct gap *gap, const char *reason, const char *recording, struct node out);

/* Also records the gap of each run that died. A failure leaves `out` as { 0 }. */
MUST bool recording_begin(struct recording *out, struct vault *vault,
                          const struct recording_plan *plan, struct err *e);
/* Notes that all calls so far are in the ledger. */
void recording_is_whole(const struct recording *recording);
/* `owed`, unless it is { 0 }, is a gap record for the next run to write. */
MUST bool recording_end(struct recording *recording, struct node owed, struct err *e);
