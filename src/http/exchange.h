/* One request, for the files that implement http.h. */
#pragma once

#include <microhttpd.h>

#include "http/http.h"

enum { PATIENCE_SECONDS = 30 };

struct exchange {
    struct request request; /* first, so that one is the other */
    const struct listening *listening;
    int socket;
    bool is_chunked, is_counted, is_broken;
    const char *allowed; /* the method that the path takes */
    int64_t refused_at;  /* 0 unless it was */

    size_t received, announced, limit;
    struct buf body; /* the JSON, or the bytes of all the parts */
    yyjson_doc *doc;
    struct buf parts;
    struct MHD_PostProcessor *form;
    struct err failure;
};

/* A failure of any of these three may set the request's status. */
MUST bool body_begin(struct exchange *x, struct MHD_Connection *connection, struct err *e);
MUST bool body_add(struct exchange *x, struct slice bytes, struct err *e);
MUST bool body_end(struct exchange *x, struct err *e);

/* Sends `request.asset`, else `request.reply` with `failure` added unless `done`. */
enum MHD_Result reply_whole(struct exchange *x, struct MHD_Connection *connection, const char *path,
                            bool done);
/* Sends `failure` at once, however much of the request is still to come. */
void reply_refuse(struct exchange *x, const char *path);
void reply_end_stream(struct exchange *x);
