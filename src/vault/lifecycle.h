/* The registry: what is known of an object, none of it content. The vault must be locked. */
#pragma once

#include "base/stamp.h"
#include "vault/vault.h"

/* The names of all these are stored, so they never change. Each list ends with NULL. */
enum object_kind { OBJECT_SESSION, OBJECT_CORPUS, OBJECT_TASK, OBJECT_RECORDING, OBJECT_KINDS };
enum object_state {
    STATE_ACTIVE,
    STATE_ABANDONED_ACTIVE,
    STATE_COMPLETED_RETAINED,
    STATE_DRAFT,
    STATE_BUILDING,
    STATE_READY,
    STATE_INGESTION_FAILED,
    /* An object in one of the rest never opens. */
    STATE_ORPHANED,
    STATE_CLEANUP_PENDING,
    STATE_CLEANUP_FAILED,
    STATE_CLEANUP_SUCCEEDED,
};
enum retention_policy { RETAIN_UNTIL_CLEANUP, RETAIN_FOR_DURATION, RETAIN_EPHEMERAL };
enum cleanup_reason { REASON_NONE, REASON_EPHEMERAL, REASON_MANUAL, REASON_EXPIRY, REASON_ORPHAN };
extern const char *const object_kind_names[],
    *const object_id_keys[], *const object_state_names[], *const retention_policy_names[],
                                                              *const cleanup_reason_names[];

enum { MOST_RETAINED_MINUTES = 100 * 366 * 24 * 60 };

/* { 0 } keeps an object until it is cleaned up by hand. */
struct retention {
    int policy;
    int64_t minutes; /* from now; for RETAIN_FOR_DURATION only */
};

/* Starts as { 0 }. Times are as from wall_ms(), and 0 for none. */
struct lifecycle {
    struct uuid id;
    int kind, state, policy, reason;
    const char *note;
    int64_t created_at, updated_at, deadline, cleanup_requested_at, cleanup_completed_at;
    bool held;        /* a process has it open for writing, or died with it so */
    bool key_exposed; /* at some time no passphrase covered its key */
    int64_t files_removed, directories_removed, bytes_overwritten;
    bool unrecorded; /* the ledger does not have this state yet */
    int64_t ledger_seq;
    const char *ledger_hash;
    yyjson_val *facts; /* its owner's; may be NULL */
    yyjson_doc *doc;   /* owns what was read */
};

/* A failure leaves `out` empty. If the object is unknown, errno is ENOENT. */
MUST bool lifecycle_load(const struct vault *vault, const char *id, struct lifecycle *out,
                         struct err *e);
MUST bool lifecycle_save(const struct vault *vault, const struct lifecycle *l, struct err *e);
/* Saves it and tells the ledger. If only the ledger fails, reconciliation tells it later. */
MUST bool lifecycle_commit(const struct vault *vault, struct lifecycle *l, struct err *e);
void lifecycle_free(struct lifecycle *l);

/* These touch no file. `note` is borrowed. */
void lifecycle_move(struct lifecycle *l, enum object_state state, const char *note);
MUST bool lifecycle_retain(struct lifecycle *l, struct retention retention, struct err *e);
bool lifecycle_is_expired(const struct lifecycle *l);
/* Fails, saying why, if the object has expired or its cleanup has begun. */
MUST bool lifecycle_is_usable(const struct lifecycle *l, struct err *e);
/* Sets the keys of a report's `lifecycle`, with the state under `state_key`. */
void lifecycle_write(const struct lifecycle *l, const char *state_key, struct node out);
/* Sets the keys of a `lifecycle` or `deletion` record, but for `erasure`. */
void lifecycle_write_record(const struct lifecycle *l, struct node record);
/* Sets what a cleanup did, or will do, and what it cannot reach. */
void lifecycle_write_erasure(const struct lifecycle *l, struct node out);
