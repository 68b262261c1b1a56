/* One model call on its way to the ledger. The relay fills it in, any thread analyses its two
 * halves, and the recorder writes them. */
#pragma once

#include "proxy/answer.h"
#include "proxy/copy.h"

enum half_kind { HALF_REQUEST, HALF_REPLY };

/* Whose key hashes a call. */
struct keyed {
    struct uuid recording;
    struct hash key;
};

struct tap {
    /* The relay's, until it hands the request over. */
    struct endpoint endpoint;
    const char *provider, *binding; /* the latter is NULL unless there is a name */
    struct buf session_name;
    int64_t started_ms;

    /* The relay's, until it hands the reply over. Times are from the start; negative if never. */
    unsigned http_status; /* 0 if the upstream sent none */
    const char *failure;  /* in the ledger's words; NULL if the whole reply passed */
    bool was_cancelled;
    int64_t first_byte_us, total_us;

    struct half {
        struct copy copy;
        struct hex hash;
        enum half_kind kind;
        bool is_analysed, is_written;
        size_t weight;
        struct tap *tap;
        STAILQ_ENTRY(half) link;
    } halves[2];

    /* The analysis. */
    struct keyed keyed;
    struct profile profile;
    struct uuid session;               /* empty unless there is a name */
    uint64_t previous_reply, reply_id; /* marks of the provider's ids; 0 for none */
    bool streams;
    int64_t visible_tokens; /* the estimate, less what a server may well count otherwise */
    struct answer answer;

    /* The recorder's. */
    struct conversation *conversation;
    int64_t ledger;     /* which of the scribe's has the snapshot */
    struct asked asked; /* without a seq if the snapshot was lost */
};

/* What is the same for every call. */
struct analysis {
    yyjson_val *context_windows;
    int64_t window; /* of every model; 0 to go by its name */
    bool keeps_content;
    struct memo *memo;
};

struct tap *tap_new(struct endpoint endpoint, const char *provider);
/* Afterwards the half holds no content, unless `keeps_content`. */
void tap_analyse(struct half *half, const struct analysis *how);
/* Sets what the observation says of the proxy's part. */
struct outcome tap_outcome(const struct tap *tap, struct node record);
void tap_free(struct tap *tap);

/* The id under which a session with that name is recorded. */
struct uuid session_id_of(struct hash key, struct slice name);
