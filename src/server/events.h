/* NullContext's events. */
#pragma once

#include "base/watcher.h"
#include "server/hosted.h"

/* One turn, as events. A failure before the first leaves the reply to the caller. */
MUST bool events_ask(struct request *request, struct hosted *h, const char *prompt, struct err *e);
/* The last events: any failure, the report if there is one, and `complete`. */
void events_finish(struct request *request, const struct err *failure, yyjson_doc *report);

/* Set the first member. */
struct pacing {
    struct request *request;
    const char *label;
    int64_t sent_at;
};

/* Sends `step` events, a few each second. */
struct watcher events_watch(struct pacing *pacing);
/* After those: the request's reply as a `result` or an `error` event, then `complete`. It fails if
 * the work failed before the first event, which leaves the reply to the caller. */
MUST bool events_conclude(struct request *request, bool done, const struct err *e);
