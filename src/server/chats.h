/* The chats that are open. */
#pragma once

#include "server/server.h"

/* Ends those that have been idle too long, or have lost their engine, corpus or stored copy. */
void chats_sweep(struct server *server);
/* Ends the one with this id and those that answer from the corpus with it; NULL for all. */
void chats_end_all(struct server *server, const char *id_or_null, const char *why);
