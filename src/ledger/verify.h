/* Checking a whole ledger. Nothing here writes, and memory does not grow with the records. */
#pragma once

#include "base/json.h"
#include "ledger/note.h"

/* What the checker holds from elsewhere. Either may be absent. */
struct trust {
    const struct note_key *key;
    struct slice checkpoint;
};

struct findings {
    int64_t records; /* that are sound */
    int64_t signed_records;
    int64_t unsigned_tail;
    int64_t witnessed_records; /* by the checkpoint from elsewhere */
    int64_t torn_bytes;        /* of an unfinished last line */
    int64_t first_bad_record;  /* 0 when no one record is to blame */
    int64_t disclosed_calls;   /* whose text a bundle has */
    struct note_key key;       /* its name is empty when nothing is signed */
};

MUST bool verify_ledger(const char *folder, const struct trust *trust, struct findings *out,
                        struct err *e);
/* `failure` is NULL if the check passed. */
void findings_write(const struct findings *f, const struct trust *trust, const struct err *failure,
                    struct node out);
