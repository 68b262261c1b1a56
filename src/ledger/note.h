/* C2SP checkpoints: signed notes, with Ed25519 keys in the text form of Go's sumdb/note. */
#pragma once

#include <sodium.h>

#include "ledger/hash.h"

enum { NOTE_LIMIT = 64 << 10, NOTE_NAME_LIMIT = 256, KEY_ID_BYTES = 4 };

struct note_key {
    char name[NOTE_NAME_LIMIT]; /* also the first line of its checkpoints */
    uint8_t id[KEY_ID_BYTES];
    uint8_t bytes[crypto_sign_PUBLICKEYBYTES];
};

struct note_signer {
    struct note_key key;
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
};

/* NAME+ID+KEY. White space around it and a byte order mark are passed over. */
MUST bool note_key_read(struct slice text, struct note_key *out, struct err *e);
void note_key_write(const struct note_key *key, struct buf *out);

void note_signer_new(struct note_signer *out);
/* PRIVATE+KEY+NAME+ID+SEED. */
MUST bool note_signer_read(struct slice text, struct note_signer *out, struct err *e);
void note_signer_write(const struct note_signer *signer, struct buf *out);
void note_signer_wipe(struct note_signer *signer);

struct checkpoint {
    int64_t size;
    struct hash root;
};

void note_sign(const struct note_signer *signer, struct checkpoint checkpoint, struct buf *out);
/* Appends a note as it was signed, without what an editor or a mail program added. */
void note_add_plain(struct slice note, struct buf *out);
/* Reads a checkpoint as people save it, with CRLF or a byte order mark too. Fails unless `key`
 * signed it; with NULL no signature is checked. Other signatures are passed over. */
MUST bool note_open(struct slice note, const struct note_key *key, struct checkpoint *out,
                    struct err *e);
