#include "vault/vault.h"

#include <dirent.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stamp.h"

/* Keys lie outside vault/, so that a backup can take the ciphertext without them. */
static const struct {
    const char *folder, *suffix;
} places[] = {
    [PLACE_LIVE] = { "vault/live", ".json" },
    [PLACE_ENDED] = { "vault/ended", ".json" },
    [PLACE_REPORTS] = { "vault/reports", ".json" },
    [PLACE_OBJECTS] = { "vault/objects", "" },
    [PLACE_KEYS] = { "keys", "" },
};

char *vault_path(const struct vault *vault, enum place place, const char *id)
{
    return text_format("%s/%s%s%s%s", vault->state, places[place].folder, id ? "/" : "",
                       id ? id : "", id ? places[place].suffix : "");
}

bool vault_exists(const struct vault *vault)
{
    SCOPED(free_scoped) char *path = vault_path(vault, PLACE_OBJECTS, NULL);
    return access(path, F_OK) == 0;
}

bool vault_lock(const struct vault *vault, int *fd, struct err *e)
{
    SCOPED(free_scoped) char *top = text_format("%s/vault", vault->state);
    SCOPED(free_scoped) char *path = text_format("%s/lock", top);
    /* The objects' folder comes last, as the sign that there is a vault. A copy of one may have
     * lost the folders that were empty. */
    static const enum place order[] = { PLACE_KEYS, PLACE_LIVE, PLACE_ENDED, PLACE_REPORTS,
                                        PLACE_OBJECTS };
    TRY((vault_exists(vault) || folder_make(top, e)) && file_lock(path, fd, e));
    for (size_t i = vault_exists(vault) ? 1 : 0; i < COUNT(order); i++) {
        SCOPED(free_scoped) char *folder = vault_path(vault, order[i], NULL);
        TRY(access(folder, F_OK) == 0 || folder_make(folder, e));
    }
    return true;
}

/* One temporary file serves all places, so that finding it takes no search of those that grow. */
bool vault_store(const struct vault *vault, enum place place, const char *id, struct node json,
                 struct err *e)
{
    SCOPED(free_scoped) char *path = vault_path(vault, place, id);
    SCOPED(free_scoped)
    char *temporary = text_format("%s/%s/next.tmp", vault->state, places[PLACE_LIVE].folder);
    SCOPED(buf_free) struct buf text = { 0 };
    node_write(json, true, &text);
    return file_replace_through(temporary, path, buf_slice(&text), e);
}

bool vault_ids(const struct vault *vault, enum place place, struct buf *ids, struct err *e)
{
    SCOPED(free_scoped) char *path = vault_path(vault, place, NULL);
    DIR *folder = opendir(path);
    if (!folder)
        return fail_errno(e, "cannot open %s", path);
    for (struct dirent *file; (file = readdir(folder));) {
        struct uuid id = { 0 };
        size_t n = strspn(file->d_name, "0123456789abcdef-");
        if (n != sizeof id.text - 1 || strcmp(file->d_name + n, places[place].suffix) != 0)
            continue;
        memcpy(id.text, file->d_name, n);
        BUF_PUSH(ids, id);
    }
    closedir(folder);
    return true;
}
