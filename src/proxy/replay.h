/* A stored call, read back from the vault and checked against the ledger. */
#pragma once

#include "proxy/prompt.h"
#include "vault/object.h"

/* Starts as { 0 }. It holds content, and the recording's keys. */
struct replay {
    struct object object;
    struct buf request, reply;
    struct prompt prompt; /* without blocks if the request could not be read */
};

/* `call` is from calls_find(). The request must have the snapshot's `request_hash`, and its blocks
 * the skeleton's hashes. */
MUST bool replay_request(struct replay *out, struct vault *vault, yyjson_val *call, struct err *e);
/* Afterwards. */
MUST bool replay_reply(struct replay *replay, yyjson_val *call, struct err *e);
/* Appends to a bundle's `disclosures` all that has been read. */
void replay_disclose(const struct replay *replay, yyjson_val *call, struct node disclosures);
void replay_free(struct replay *replay);
