/* Ending a worker so that its wipe is proved and not only done. */
#pragma once

#include "os/worker.h"

struct evidence {
    /* The worker's own search of its live memory. The control holds when the controller has seen a
     * marker there too, through the descriptor that it later reads the wiped memory with. */
    struct scan live;
    bool control_holds;
    struct scan wiped; /* not `complete` if no keeper was left */
};

/* In a worker: answers a message of type "scan". */
void evidence_scan_here(yyjson_val *request, struct node reply);
/* Has an idle worker search itself. `*reply`, for json_free(), may hold more of the role's own. */
MUST bool evidence_before(struct worker *w, const struct markers *markers, struct evidence *out,
                          yyjson_doc **reply, struct err *e);
/* Stops the worker and reads all its memory back. The keepers still hold it afterwards. */
void evidence_after(struct worker *w, int grace_ms, const struct markers *markers,
                    struct evidence *out);
/* Whether every page was read back, and was zero. */
bool evidence_reads_zero(const struct evidence *evidence);

/* The endings of several workers, summed. Starts as { 0 }. */
struct wipes {
    int64_t workers, workers_read_back_zero, workers_without_control, bytes_wiped;
};

void wipes_count(struct wipes *wipes, const struct worker *stopped,
                 const struct evidence *evidence);
void wipes_add(struct wipes *wipes, struct wipes more);
void wipes_write(const struct wipes *wipes, struct node out);
