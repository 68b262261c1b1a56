/* The limit on engines, the queue for one, and the spare that has never seen a prompt. */
#pragma once

#include "server/server.h"

/* Waits its turn. Past the queue's limits it fails with status 429. */
MUST bool engines_acquire(struct request *request, struct err *e);
void engines_release(struct server *server);
/* Takes every place, so that other requests wait. It fails at once if one is in use. */
MUST bool engines_acquire_all(struct server *server, struct err *e);
void engines_release_all(struct server *server);
/* Moves the spare to `out` if it runs this model. Either way the next spare will. */
bool engines_take_spare(struct server *server, const struct model *model, struct engine *out);
/* Has a new spare loaded, now that doing so delays no first token. */
void engines_want_spare(struct server *server);
/* For the server's own thread. */
void engines_refill(struct server *server);
