/* The recording proxy: its ports, and the recorder that they share. */
#pragma once

#include "context/directory.h"
#include "proxy/recorder.h"
#include "proxy/upstreams.h"

enum { USUAL_API_PORT = 19100, FIRST_BOUND_PORT = 19101, MOST_PORTS = 256 };

struct port {
    struct proxy *proxy;
    int number;
    char *session; /* the name that it is bound to, or NULL */
    int sockets[2];
    int stop; /* readable once the port is closing */
    pthread_t thread;
    _Atomic int connections;
    LIST_ENTRY(port) link;
};

/* Set the first members, and leave the rest as { 0 }. The process must be guarded. */
struct proxy {
    const struct config *config;
    struct vault *vault;
    void (*warn)(const char *message);
    const char *token; /* admits other users; may be NULL */
    const int *api_port;
    struct recording_plan plan;
    int64_t window;       /* of every model; 0 to go by its name */
    struct buf upstreams; /* left empty for the named ones */

    pthread_mutex_t lock; /* for `ports`, and for starting the recorder */
    LIST_HEAD(, port) ports;
    struct recorder recorder;
    _Atomic bool is_recording;
    _Atomic int connections, strangers;
    struct directory directory;
};

/* Starts nothing and writes nothing: the recording begins with the first port. */
void proxy_prepare(struct proxy *proxy);
/* With the lock. `*number` may be 0 for any. The errno of a failure is EADDRINUSE if it is taken.
 */
MUST bool proxy_open(struct proxy *proxy, int *number, const char *session, struct err *e);
/* With the lock. Calls that are under way there are cancelled. */
void proxy_close(struct port *port);
/* Closes every port, and writes what is left to record. */
void proxy_stop(struct proxy *proxy);
