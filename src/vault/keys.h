/* Each object's keys are sealed to one master key pair, whose secret half a passphrase may wrap. So
 * the passphrase is needed to open an object, but not to create or to destroy one. */
#pragma once

#include "vault/vault.h"

struct object_keys {
    struct hash log, body;
    struct hash content; /* for the owner's keyed hashes */
};

struct master {
    uint8_t public[HASH_BYTES];
    char name[17]; /* of the key files that are sealed to it */
    bool wrapped;
};

/* These two lock the vault themselves. The first asks for the passphrase, if there is one. */
MUST bool keys_unlock(struct vault *vault, struct err *e);
/* An empty passphrase removes it. The master key is replaced too, so neither the old passphrase nor
 * a remnant of the old master key opens any key that is in the vault from then on. */
MUST bool keys_set_passphrase(struct vault *vault, struct slice passphrase, struct err *e);

/* For the rest, the vault must be locked. This makes the master key if there is nothing to open. */
MUST bool keys_master(const struct vault *vault, struct master *out, struct err *e);
/* `generation` counts an object's bodies. `keys` may be NULL, and then no passphrase is needed. If
 * the object has no key file, errno is ENOENT. */
MUST bool keys_read(const struct vault *vault, const char *id, struct object_keys *keys,
                    uint64_t *generation, struct err *e);
MUST bool keys_write(const struct vault *vault, const struct master *master, const char *id,
                     const struct object_keys *keys, uint64_t generation, struct err *e);
/* Makes the master key a temporary file, so that one half overwritten is never taken for damage. */
MUST bool keys_retire_master(const struct vault *vault, struct err *e);
void keys_wipe(struct object_keys *keys);
