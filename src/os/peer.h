/* Who is at the other end of a loopback connection. */
#pragma once

#include <stdbool.h>

/* Asks the kernel for the other socket of this exact pair of addresses. False unless that is still
 * established and belongs to this process's user. */
bool peer_is_own_user(int socket);
