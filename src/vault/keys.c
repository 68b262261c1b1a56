#include "vault/keys.h"

#include <dirent.h>
#include <endian.h>
#include <sodium.h>
#include <stdio.h>

#include "base/file.h"
#include "base/stamp.h"
#include "vault/shred.h"

enum { ATTEMPTS = 3, MAGIC = 8, CHECKSUM = 16 };
static const char master_magic[] = "tacetM1\n", key_magic[] = "tacetK1\n";

/* Without a passphrase `passes` is 0, and the secret is wrapped with a key of zeros. */
struct master_file {
    char magic[MAGIC];
    uint32_t passes, kibibytes; /* Argon2id's, little-endian */
    uint8_t public[crypto_box_PUBLICKEYBYTES];
    uint8_t salt[crypto_pwhash_SALTBYTES], nonce[crypto_secretbox_NONCEBYTES];
    uint8_t wrapped[crypto_secretbox_MACBYTES + crypto_box_SECRETKEYBYTES];
};

struct key_file {
    char magic[MAGIC];
    uint64_t generation; /* little-endian */
    uint8_t sealed[crypto_box_SEALBYTES + sizeof(struct object_keys)];
};

void keys_wipe(struct object_keys *keys)
{
    sodium_memzero(keys, sizeof *keys);
}

static void secret_wipe(struct hash *secret)
{
    sodium_memzero(secret, sizeof *secret);
}

/* Both kinds of file end with a checksum. Reconciliation acts on them without the passphrase, and
 * would otherwise take a changed bit for a missing key, and destroy what that key opens. */
static void add_checked(struct buf *out, const void *file, size_t size)
{
    buf_add(out, (struct slice){ file, size });
    crypto_generichash(buf_room(out, CHECKSUM), CHECKSUM, file, size, NULL, 0);
    buf_grew(out, CHECKSUM);
}

static bool read_checked(const char *path, const char *magic, void *out, size_t size, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 }, expected = { 0 };
    TRY(file_read(path, 1 << 16, &text, e));
    add_checked(&expected, buf_text(&text), text.n < size ? text.n : size);
    errno = EINVAL;
    if (!slice_starts(buf_slice(&text), slice_of(magic)) ||
        !slice_equal(buf_slice(&text), buf_slice(&expected)))
        return fail(e, "%s is damaged, or was written by a later tacet", path);
    memcpy(out, text.p, size);
    return true;
}

static bool write_checked(const char *path, const void *file, size_t size, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    add_checked(&text, file, size);
    return shred_by_replacing(path, buf_slice(&text), e);
}

static bool read_master(const struct vault *vault, struct master_file *out, struct err *e)
{
    SCOPED(free_scoped) char *path = vault_path(vault, PLACE_KEYS, "master");
    return read_checked(path, master_magic, out, sizeof *out, e);
}

static bool write_master(const struct vault *vault, const struct master_file *file, struct err *e)
{
    SCOPED(free_scoped) char *path = vault_path(vault, PLACE_KEYS, "master");
    return write_checked(path, file, sizeof *file, e);
}

bool keys_retire_master(const struct vault *vault, struct err *e)
{
    SCOPED(free_scoped) char *path = vault_path(vault, PLACE_KEYS, "master");
    SCOPED(free_scoped) char *retired = vault_path(vault, PLACE_KEYS, "retired.tmp");
    return rename(path, retired) == 0 || errno == ENOENT || fail_errno(e, "cannot remove %s", path);
}

static struct master master_of(const struct master_file *file)
{
    struct master master = { .wrapped = file->passes != 0 };
    memcpy(master.public, file->public, sizeof master.public);
    sodium_bin2hex(master.name, sizeof master.name, file->public, sizeof master.name / 2);
    return master;
}

static bool derive(const struct master_file *file, struct slice passphrase, struct hash *key,
                   struct err *e)
{
    return crypto_pwhash(key->bytes, HASH_BYTES, (const char *)passphrase.p, passphrase.n,
                         file->salt, le32toh(file->passes), le32toh(file->kibibytes) * (size_t)1024,
                         crypto_pwhash_ALG_ARGON2ID13) == 0 ||
           fail(e, "there is not enough memory to stretch the passphrase");
}

static bool make_master(struct slice passphrase, struct master_file *file,
                        struct hash *wrapping_key, struct err *e)
{
    SCOPED(secret_wipe) struct hash secret = { 0 };
    *file = (struct master_file){ 0 };
    *wrapping_key = (struct hash){ 0 };
    memcpy(file->magic, master_magic, MAGIC);
    crypto_box_keypair(file->public, secret.bytes);
    randombytes_buf(file->salt, sizeof file->salt);
    randombytes_buf(file->nonce, sizeof file->nonce);
    if (passphrase.n) {
        file->passes = htole32(crypto_pwhash_OPSLIMIT_MODERATE);
        file->kibibytes = htole32(crypto_pwhash_MEMLIMIT_MODERATE / 1024);
        TRY(derive(file, passphrase, wrapping_key, e));
    }
    crypto_secretbox_easy(file->wrapped, secret.bytes, HASH_BYTES, file->nonce,
                          wrapping_key->bytes);
    return true;
}

static bool unwrap(const struct vault *vault, const struct master_file *file, struct hash *secret)
{
    static const struct hash zeros;
    return crypto_secretbox_open_easy(secret->bytes, file->wrapped, sizeof file->wrapped,
                                      file->nonce,
                                      (file->passes ? &vault->wrapping_key : &zeros)->bytes) == 0;
}

bool keys_unlock(struct vault *vault, struct err *e)
{
    SCOPED(secret_wipe) struct hash secret = { 0 };
    SCOPED(fd_close) int lock = -1;
    struct master_file file;
    if (!vault_exists(vault))
        return true;
    TRY(vault_lock(vault, &lock, e));
    if (!read_master(vault, &file, e))
        return errno == ENOENT;
    fd_close(&lock); /* Nobody should wait while the user types. */
    for (int attempt = 0; !unwrap(vault, &file, &secret); attempt++) {
        SCOPED(buf_free) struct buf passphrase = { 0 };
        if (!file.passes)
            return fail(e, "the vault's master key is damaged");
        if (!vault->ask)
            return fail_setup(e, "the vault is locked: its passphrase is needed at the start");
        if (attempt == ATTEMPTS)
            return fail_setup(e, "that is not the vault's passphrase");
        TRY(vault->ask(attempt, &passphrase, e) &&
            derive(&file, buf_slice(&passphrase), &vault->wrapping_key, e));
    }
    return true;
}

bool keys_master(const struct vault *vault, struct master *out, struct err *e)
{
    struct master_file file;
    SCOPED(buf_free) struct buf ids = { 0 };
    if (!read_master(vault, &file, e)) {
        struct err missing = *e;
        TRY(errno == ENOENT && vault_ids(vault, PLACE_OBJECTS, &ids, e));
        if (ids.n)
            return fail(e, "%s. Restore it, or start again with 'tacet vault erase'", missing.text);
        SCOPED(free_scoped) char *folder = vault_path(vault, PLACE_KEYS, NULL);
        TRY(folder_make(folder, e) && make_master(slice_of(""), &file, &(struct hash){ 0 }, e) &&
            write_master(vault, &file, e));
    }
    *out = master_of(&file);
    return true;
}

static bool has_key_file(const char *path)
{
    DIR *folder = opendir(path);
    bool found = false;
    for (struct dirent *file; folder && (file = readdir(folder));)
        found |= !strchr(file->d_name, '.');
    if (folder)
        closedir(folder);
    return found;
}

bool keys_read(const struct vault *vault, const char *id, struct object_keys *keys,
               uint64_t *generation, struct err *e)
{
    SCOPED(secret_wipe) struct hash secret = { 0 };
    struct master_file master;
    struct key_file file;
    if (!read_master(vault, &master, e)) {
        errno = EINVAL;
        return false;
    }
    SCOPED(free_scoped) char *folder = vault_path(vault, PLACE_KEYS, id);
    SCOPED(free_scoped) char *path = text_format("%s/%s", folder, master_of(&master).name);
    if (!read_checked(path, key_magic, &file, sizeof file, e)) {
        TRY(errno == ENOENT);
        bool foreign = has_key_file(folder);
        errno = foreign ? EINVAL : ENOENT;
        TRY(foreign);
        return fail(e, "the key in %s belongs to another master key; restore that one", folder);
    }
    *generation = le64toh(file.generation);
    if (keys && !unwrap(vault, &master, &secret))
        return fail_setup(e, "the vault's passphrase has changed; start again");
    return !keys ||
           crypto_box_seal_open((uint8_t *)keys, file.sealed, sizeof file.sealed, master.public,
                                secret.bytes) == 0 ||
           fail(e, "%s is damaged", path);
}

bool keys_write(const struct vault *vault, const struct master *master, const char *id,
                const struct object_keys *keys, uint64_t generation, struct err *e)
{
    SCOPED(free_scoped) char *folder = vault_path(vault, PLACE_KEYS, id);
    SCOPED(free_scoped) char *path = text_format("%s/%s", folder, master->name);
    struct key_file file = { .generation = htole64(generation) };
    memcpy(file.magic, key_magic, MAGIC);
    if (crypto_box_seal(file.sealed, (const uint8_t *)keys, sizeof *keys, master->public) != 0)
        return fail(e, "the vault's master key is damaged");
    return folder_make(folder, e) && write_checked(path, &file, sizeof file, e);
}

/* Writing the master file is the one step that switches over. Reconciliation shreds the key files
 * of whichever master is not in force. */
bool keys_set_passphrase(struct vault *vault, struct slice passphrase, struct err *e)
{
    SCOPED(fd_close) int lock = -1;
    SCOPED(buf_free) struct buf ids = { 0 };
    SCOPED(secret_wipe) struct hash wrapping_key = { 0 };
    struct master_file file;
    TRY(keys_unlock(vault, e) && make_master(passphrase, &file, &wrapping_key, e));
    struct master next = master_of(&file);
    TRY(vault_lock(vault, &lock, e) && keys_master(vault, &(struct master){ 0 }, e) &&
        vault_ids(vault, PLACE_KEYS, &ids, e));
    for (size_t at = 0; at < ids.n; at += sizeof(struct uuid)) {
        SCOPED(keys_wipe) struct object_keys keys = { 0 };
        const char *id = buf_text(&ids) + at;
        uint64_t generation;
        TRY(keys_read(vault, id, &keys, &generation, e) &&
            keys_write(vault, &next, id, &keys, generation, e));
    }
    TRY(write_master(vault, &file, e));
    vault->wrapping_key = wrapping_key;
    return true;
}
