/* Reading a request's body into the one form of a context. */
#pragma once

#include "proxy/protocol.h"

/* Starts as { 0 }. It holds content. */
struct prompt {
    struct context context; /* without a provider; the window only if the request sets it */
    struct label model;
    bool streams;
    struct slice conversation, previous_reply; /* the provider's ids, if the request has them */

    yyjson_doc *doc;
    struct buf blocks, texts;
    bool continues;
};

/* False if the body is not a JSON object, or has more than 100,000 blocks. */
MUST bool prompt_read(struct prompt *out, const struct endpoint *endpoint, struct slice body);
void prompt_free(struct prompt *prompt);
