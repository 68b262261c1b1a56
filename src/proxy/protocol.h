/* The providers' protocols: which one a path means, and what its requests and replies say. */
#pragma once

#include "config/proxy.h"
#include "context/trace.h"

enum protocol {
    PROTOCOL_NONE,
    PROTOCOL_CHAT,
    PROTOCOL_RESPONSES,
    PROTOCOL_ANTHROPIC,
    PROTOCOL_GEMINI,
    PROTOCOL_OLLAMA_CHAT,
    PROTOCOL_OLLAMA_GENERATE,
    PROTOCOLS
};

extern const struct protocol_names {
    const char *name;     /* as it is recorded */
    const char *provider; /* whose it is */
} protocols[PROTOCOLS];

/* A name that a client or a provider chose, made fit for the ledger. */
struct label {
    char text[129];
};
/* `otherwise` stands for one that is too long, or is not a word of printable ASCII. */
struct label label_of(struct slice text, const char *otherwise);

struct endpoint {
    enum protocol protocol;
    bool streams;       /* whatever the body says */
    struct label model; /* empty if the body names it */
};

/* Of a POST. `path` has no query. */
struct endpoint endpoint_of(struct slice path);
bool protocol_is_ollama(enum protocol protocol);
/* From the config's table, else from those of well-known models; 0 if neither has it. */
int64_t window_of(yyjson_val *context_windows, const char *model);
