#include "model/store.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stamp.h"
#include "base/text.h"

enum { FORMAT_VERSION = 1, REGISTRY_LIMIT = 64 << 20, READABLE_LENGTH = 80 };

static const struct field entry_fields[] = {
    { FIELD(struct entry, id, FIELD_TEXT), .required = true },
    { FIELD(struct entry, name, FIELD_TEXT), .required = true },
    { FIELD(struct entry, folder, FIELD_TEXT) },
    { FIELD(struct entry, file, FIELD_TEXT), .required = true },
    { FIELD(struct entry, added_at, FIELD_TEXT) },
    { FIELD(struct entry, embedder, FIELD_BOOL) },
    { FIELD(struct entry, context_length, FIELD_INT), .max = UINT32_MAX },
    { FIELD(struct entry, source, FIELD_OBJECT) },
    { 0 },
};

char *store_path(const struct config *config, const char *name)
{
    return text_format("%s/models/%s", config->state, name);
}

char *entry_path(const struct config *config, const struct entry *entry)
{
    return entry->folder ? text_format("%s/models/%s/%s", config->state, entry->folder, entry->file)
                         : text_format("%s", entry->file);
}

static bool read_entries(struct store *store, struct err *e)
{
    yyjson_val *root = yyjson_doc_get_root(store->doc), *item;
    yyjson_val *models = yyjson_obj_get(root, "models");
    if (json_int(root, "version") > FORMAT_VERSION)
        return fail(e, "it was written by a later release of tacet");
    if (json_int(root, "version") != FORMAT_VERSION || !yyjson_is_arr(models))
        return fail(e, "it is not a model registry");
    store->entries = must_have(calloc(yyjson_arr_size(models) + 1, sizeof *store->entries));
    size_t i, n;
    yyjson_arr_foreach (models, i, n, item) {
        struct entry *entry = &store->entries[store->count++];
        TRY(schema_read(entry_fields, item, entry, e));
        if (entry->folder && (!isalnum((uint8_t)*entry->folder) || strchr(entry->folder, '/')))
            return fail(e, "the folder of %s is not in the store", entry->id);
    }
    return true;
}

bool store_load(const struct config *config, struct store *out, struct err *e)
{
    SCOPED(free_scoped) char *path = store_path(config, "registry.json");
    SCOPED(buf_free) struct buf text = { 0 };
    *out = (struct store){ 0 };
    if (!file_read(path, REGISTRY_LIMIT, &text, e))
        return errno == ENOENT || fail_as_setup(e);
    if (!json_parse(text_without_bom(buf_slice(&text)), path, &out->doc, e))
        return fail_as_setup(e);
    return read_entries(out, e) || fail_within(e, "%s", path) || fail_as_setup(e);
}

void store_free(struct store *store)
{
    free(store->entries);
    json_free(&store->doc);
    *store = (struct store){ 0 };
}

static bool load_locked(const struct config *config, int *lock, struct store *out, struct err *e)
{
    SCOPED(free_scoped) char *folder = store_path(config, "");
    SCOPED(free_scoped) char *path = store_path(config, "registry.lock");
    return folder_make(folder, e) && file_lock(path, lock, e) && store_load(config, out, e);
}

/* Entries without an id are left out. */
static bool save(const struct config *config, const struct entry *entries, size_t count,
                 struct err *e)
{
    SCOPED(free_scoped) char *path = store_path(config, "registry.json");
    SCOPED(node_free) struct node root = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    put_int(root, "version", FORMAT_VERSION);
    struct node models = put_array(root, "models");
    for (size_t i = 0; i < count; i++)
        if (entries[i].id)
            schema_write(entry_fields, &entries[i], put_object(models, NULL));
    node_write(root, true, &text);
    buf_add_text(&text, "\n");
    return file_replace(path, buf_slice(&text), e);
}

static bool is_taken(const struct config *config, const struct store *store, size_t own,
                     const char *id)
{
    bool taken = false;
    for (size_t i = 0; i < config->model_count; i++)
        taken |= strcasecmp(config->models[i].id, id) == 0;
    for (size_t i = 0; i < store->count; i++)
        taken |= i != own && strcasecmp(store->entries[i].id, id) == 0;
    return taken;
}

/* One that is added again keeps its id, since corpora and sessions refer to it. A path makes no id:
 * ids are stored in clear. */
static char *choose_id(const struct config *config, const struct store *store, size_t own,
                       const struct entry *entry)
{
    const char *choices[] = { own < store->count ? store->entries[own].id : NULL, entry->id,
                              *entry->name == '/' ? NULL : entry->name };
    for (size_t i = 0; i < COUNT(choices); i++)
        if (choices[i] && !is_taken(config, store, own, choices[i]))
            return text_format("%s", choices[i]);
    for (size_t number = 2;; number++) {
        char *id = text_format("%s-%zu", entry->id, number);
        if (!is_taken(config, store, own, id))
            return id;
        free(id);
    }
}

bool store_add(const struct config *config, struct entry entry, struct err *e)
{
    SCOPED(fd_close) int lock = -1;
    SCOPED(store_free) struct store store = { 0 };
    TRY(load_locked(config, &lock, &store, e));
    struct timestamp now = timestamp_of(wall_ms());
    size_t at = 0;
    while (at < store.count && strcmp(store.entries[at].name, entry.name) != 0)
        at++;
    SCOPED(free_scoped) char *id = choose_id(config, &store, at, &entry);
    entry.id = id;
    entry.added_at = now.text;
    store.entries = must_have(reallocarray(store.entries, store.count + 1, sizeof entry));
    store.entries[at] = entry;
    return save(config, store.entries, store.count + (at == store.count), e);
}

void store_clear_folder(const char *path, const char *kept_or_null)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    DIR *folder = must_have(fdopendir(fd));
    for (const struct dirent *file; (file = readdir(folder));)
        if (!kept_or_null || !slice_starts(slice_of(file->d_name), slice_of(kept_or_null)))
            unlinkat(fd, file->d_name, 0);
    closedir(folder);
}

bool store_remove(const struct config *config, const char *id, bool *deleted, struct err *e)
{
    SCOPED(fd_close) int lock = -1;
    SCOPED(store_free) struct store store = { 0 };
    TRY(load_locked(config, &lock, &store, e));
    for (struct entry *entry = store.entries; entry < store.entries + store.count; entry++) {
        if (strcmp(entry->id, id) != 0)
            continue;
        entry->id = NULL;
        TRY(save(config, store.entries, store.count, e));
        *deleted = entry->folder != NULL;
        if (!entry->folder)
            return true;
        SCOPED(free_scoped) char *folder = store_path(config, entry->folder);
        store_clear_folder(folder, NULL);
        return rmdir(folder) == 0 || errno == ENOENT || fail_errno(e, "cannot delete %s", folder);
    }
    return fail_setup(e, "%s is in the config file; to remove it, edit %s", id, config->path);
}

/* Readable, with a hash that tells apart the names that read alike. */
static char *folder_name(const char *model_name)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    char hex[sizeof hash * 2 + 1];
    crypto_hash_sha256(hash, (const uint8_t *)model_name, strlen(model_name));
    const char *slash = strrchr(model_name, '/');
    char *name = text_format("%.12s-%.*s", sodium_bin2hex(hex, sizeof hex, hash, sizeof hash),
                             READABLE_LENGTH, slash ? slash + 1 : model_name);
    for (char *c = name; *c; c++)
        *c = isalnum((uint8_t)*c) || *c == '_' || *c == '.' ? *c : '-';
    return name;
}

bool site_open(const struct config *config, const char *model_name, void (*on_wait)(void),
               struct site *out, struct err *e)
{
    *out = (struct site){ .name = folder_name(model_name), .lock = -1 };
    out->folder = store_path(config, out->name);
    out->work = text_format("%s.partial", out->folder);
    /* The lock is on the work folder, which whoever held it may have renamed or deleted. */
    for (bool told = false;; fd_close(&out->lock)) {
        struct stat held, named;
        TRY(folder_make(out->work, e));
        out->lock = open(out->work, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (out->lock < 0 && errno == ENOENT)
            continue;
        if (out->lock >= 0 && flock(out->lock, LOCK_EX | LOCK_NB) < 0 && !told) {
            on_wait();
            told = true;
        }
        if (out->lock < 0 || flock(out->lock, LOCK_EX) < 0 || fstat(out->lock, &held) < 0) {
            fd_close(&out->lock);
            return errno == EINTR ? fail_interrupted(e)
                                  : fail_errno(e, "cannot lock %s", out->work);
        }
        if (stat(out->work, &named) == 0 && named.st_ino == held.st_ino)
            return true;
    }
}

static bool sync_files(const struct site *site, struct err *e)
{
    DIR *folder = opendir(site->work);
    bool synced = folder != NULL;
    for (const struct dirent *file; synced && (file = readdir(folder));) {
        if (file->d_name[0] == '.')
            continue;
        SCOPED(fd_close) int fd = openat(site->lock, file->d_name, O_RDONLY | O_CLOEXEC);
        synced = fd >= 0 && fchmod(fd, 0600) == 0 && fsync(fd) == 0;
    }
    synced = synced || fail_errno(e, "cannot write the model in %s", site->work);
    if (folder)
        closedir(folder);
    return synced;
}

bool site_finish(const struct site *site, struct err *e)
{
    store_clear_folder(site->work, "model");
    TRY(sync_files(site, e));
    store_clear_folder(site->folder, NULL);
    if (fsync(site->lock) < 0 || rename(site->work, site->folder) < 0)
        return fail_errno(e, "cannot create %s", site->folder);
    return file_sync_parent(site->folder, e);
}

void site_close(struct site *site)
{
    if (!site->name)
        return;
    if (site->lock >= 0)
        rmdir(site->work); /* It stays unless it is empty. */
    fd_close(&site->lock);
    free(site->name);
    free(site->folder);
    free(site->work);
    *site = (struct site){ 0 };
}
