/* A loopback HTTP server, with a thread for each connection. It wipes what passes through it. */
#pragma once

#include "base/json.h"

enum { HTTP_ID_LIMIT = 64, JSON_BODY_LIMIT = 32 << 20 };

/* A field or a file of a multipart form. */
struct part {
    char *name, *filename; /* the latter is NULL for a field */
    struct slice bytes;
};

/* Bytes that last as long as the program. */
struct asset {
    const char *path, *type;
    struct slice plain, gzipped;
};

struct request {
    void *context; /* the listener's */
    const struct route *route;
    char id[HTTP_ID_LIMIT]; /* what stood for ":id" */
    yyjson_val *json;       /* an object; empty if there was no body */
    const struct part *parts;
    size_t part_count;
    int wake; /* readable once the client has gone, or the server is stopping */

    /* The reply, unless it is streamed. After a failure the error is added to it. */
    struct node reply;
    const struct asset *asset; /* if it is set, it is the reply to a success */
    unsigned status;           /* of a failure; 0 for the one that suits it */
    bool is_streaming;
};

enum body { BODY_NONE, BODY_JSON, BODY_FORM };

/* A table ends with { 0 }. */
struct route {
    const char *method, *path;
    enum body body;
    bool (*run)(struct request *request, struct err *e);
    int variant; /* for a handler that serves several routes */
};

/* More routes, whose requests get another context. */
struct mount {
    const struct route *routes;
    void *context;
};

struct listening {
    int port; /* 0 for any; set to the real one */
    const struct route *routes;
    void *context;
    const char *token; /* admits other users; may be NULL */
    /* Words a failure, for any path. */
    void (*put_error)(const char *path, unsigned status, const char *message, struct node reply);
    /* Called with 1 when a request with a body begins, and with -1 once it is wiped. May be NULL.
     */
    void (*count_request)(void *context, int change);
    struct mount also;
    struct MHD_Daemon *daemons[2];
    _Atomic int strangers; /* the connections of other users */
};

/* Listens on 127.0.0.1, and on ::1 if there is one. Call http_stop() after a failure too. */
MUST bool http_listen(struct listening *listening, struct err *e);
void http_stop(struct listening *listening);

unsigned http_status_of(const struct err *e);
/* Wipes the body. `json` and `parts` are gone afterwards. */
void http_forget(struct request *request);
/* Makes `fd` wake the request too. */
void http_also_wake(struct request *request, int fd);
/* Sends a piece of a 200 reply at once; the first sets the content type. When this returns the
 * server holds no copy, so content is sent this way and a scan can follow. A failure means that the
 * client has gone, or has stopped reading. */
MUST bool http_send(struct request *request, const char *content_type, struct slice bytes,
                    struct err *e);
/* One server-sent event. */
MUST bool http_send_event(struct request *request, struct node event, struct err *e);
/* A JSON object in two halves, neither of them empty. */
MUST bool http_send_half(struct request *request, struct node half, struct err *e);
