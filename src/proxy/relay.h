/* One client's connection. Its bytes and the upstream's pass as they come; taps get copies. */
#pragma once

#include "proxy/proxy.h"

/* Returns when the connection has ended, or the port is closing, and closes the socket. */
void relay_run(const struct port *port, int socket, bool is_own_user);
