/* NullContext's events. */
#pragma once

#include "server/hosted.h"

/* One turn, as events. A failure before the first leaves the reply to the caller. */
MUST bool events_ask(struct request *request, struct hosted *h, const char *prompt, struct err *e);
/* The last events: any failure, the report if there is one, and `complete`. */
void events_finish(struct request *request, const struct err *failure, yyjson_doc *report);
