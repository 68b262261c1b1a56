#include "vault/retention.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "vault/catalog.h"
#include "vault/object.h"
#include "vault/shred.h"

static bool destroy(const struct vault *vault, struct lifecycle *l, struct err *e)
{
    SCOPED(free_scoped) char *keys = vault_path(vault, PLACE_KEYS, l->id.text);
    SCOPED(free_scoped) char *files = vault_path(vault, PLACE_OBJECTS, l->id.text);
    struct shredded done = { l->files_removed, l->directories_removed, l->bytes_overwritten };
    bool destroyed = shred(keys, &done, e);
    destroyed &= shred(files, &done, e);
    l->files_removed = done.files;
    l->directories_removed = done.folders;
    l->bytes_overwritten = done.bytes;
    return destroyed;
}

/* For those who read the report's file. Commands amend it as they read it, so this may fail. */
static bool commit_with_report(const struct vault *vault, struct lifecycle *l, struct err *e)
{
    SCOPED(node_free) struct node report = { 0 };
    struct err ignored;
    TRY(lifecycle_commit(vault, l, e));
    (void)!(catalog_report(vault, l, &report, &ignored) &&
            vault_store(vault, PLACE_REPORTS, l->id.text, report, &ignored));
    return true;
}

static bool record_cleanup(const struct vault *vault, struct lifecycle *l, struct err *e)
{
    return commit_with_report(vault, l, e) ||
           fail_within(e, "it was destroyed, but that is not recorded yet");
}

static bool clean(const struct vault *vault, struct lifecycle *l, enum cleanup_reason reason,
                  struct err *e)
{
    struct err failure;
    bool failed_before = l->state == STATE_CLEANUP_FAILED;
    if (l->state == STATE_CLEANUP_SUCCEEDED)
        return !l->unrecorded || record_cleanup(vault, l, e);
    if (l->state < STATE_CLEANUP_PENDING) {
        lifecycle_move(l, STATE_CLEANUP_PENDING, NULL);
        l->reason = (int)reason;
        l->held = false;
        l->cleanup_requested_at = l->updated_at;
        /* A full disk must not keep content alive. What is half destroyed is an orphan later. */
        (void)!lifecycle_save(vault, l, &failure);
    }
    if (destroy(vault, l, &failure)) {
        lifecycle_move(l, STATE_CLEANUP_SUCCEEDED, "its key and ciphertext were destroyed");
        l->cleanup_completed_at = l->updated_at;
        return record_cleanup(vault, l, e);
    }
    lifecycle_move(l, STATE_CLEANUP_FAILED, failure.text);
    if (!failed_before)
        (void)!lifecycle_commit(vault, l, e);
    l->note = NULL;
    *e = failure;
    return fail_within(e, "the cleanup failed, and will be tried again");
}

/* Sets `*change` to what it did, if anything. */
static bool settle(const struct vault *vault, struct lifecycle *l, struct tally *tally,
                   const char **change, struct err *e)
{
    struct object_survey found;
    if (l->state == STATE_CLEANUP_SUCCEEDED) {
        *change = "recorded its cleanup";
        return l->unrecorded ? record_cleanup(vault, l, e) : lifecycle_save(vault, l, e);
    }
    if (l->state >= STATE_ORPHANED || lifecycle_is_expired(l)) {
        *change =
            l->state >= STATE_ORPHANED ? "finished its cleanup" : "expired, and was cleaned up";
        return clean(vault, l, l->state == STATE_ORPHANED ? REASON_ORPHAN : REASON_EXPIRY, e);
    }
    TRY(object_survey(vault, l->id.text, &found, e));
    if (!found.whole) {
        *change = "had lost its key or its files, and was cleaned up";
        tally->orphaned++;
        lifecycle_move(l, STATE_ORPHANED, "its key or its files are missing");
        (void)!lifecycle_commit(vault, l, e);
        return clean(vault, l, REASON_ORPHAN, e);
    }
    if (!found.under_passphrase && !l->key_exposed) {
        l->key_exposed = true;
        TRY(lifecycle_save(vault, l, e));
    }
    if (l->policy == RETAIN_EPHEMERAL && !found.in_use) {
        *change = "was ephemeral, and was cleaned up";
        return clean(vault, l, REASON_EPHEMERAL, e);
    }
    if (l->held && !found.in_use) {
        *change = "was left by a process that died; what it had stored is kept";
        tally->abandoned_active++;
        l->held = false;
        lifecycle_move(l,
                       l->kind != OBJECT_CORPUS ? STATE_ABANDONED_ACTIVE
                       : found.has_body         ? STATE_READY
                                                : STATE_INGESTION_FAILED,
                       "its process died before it had finished");
        return commit_with_report(vault, l, e);
    }
    return !l->unrecorded || lifecycle_commit(vault, l, e);
}

static bool reconcile_one(const struct vault *vault, const char *id, struct tallies *out,
                          struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    const char *change = NULL;
    bool loaded = lifecycle_load(vault, id, &l, e);
    struct tally *tally = &out->of[l.kind];
    const char *kind = object_kind_names[l.kind];
    bool settled = loaded && settle(vault, &l, tally, &change, e);
    tally->scanned++;
    tally->changed += settled && change;
    if (!settled || change)
        buf_printf(&tally->notes, "%s %.8s: %s\n", kind, id, settled ? change : e->text);
    return settled;
}

/* Files that the registry does not know, or knows as destroyed, as after a partial restore. */
static bool remove_orphans(const struct vault *vault, enum place place, struct tally *tally,
                           struct err *e)
{
    SCOPED(buf_free) struct buf ids = { 0 };
    if (!vault_ids(vault, place, &ids, e))
        return errno == ENOENT;
    for (size_t at = 0; at < ids.n; at += sizeof(struct uuid)) {
        struct lifecycle l = { .id = *(const struct uuid *)(ids.p + at) };
        SCOPED(free_scoped) char *entry = vault_path(vault, PLACE_LIVE, l.id.text);
        SCOPED(node_free) struct node record = node_new();
        if (access(entry, F_OK) == 0 || errno != ENOENT)
            continue;
        SCOPED(free_scoped) char *ended = vault_path(vault, PLACE_ENDED, l.id.text);
        SCOPED(free_scoped) char *report = vault_path(vault, PLACE_REPORTS, l.id.text);
        TRY((access(ended, F_OK) == 0 || shred(report, &(struct shredded){ 0 }, e)) &&
            destroy(vault, &l, e));
        tally->scanned++, tally->changed++, tally->orphaned++;
        buf_printf(&tally->notes, "object %.8s: was not in the registry, and was removed\n",
                   l.id.text);
        put_text(record, "object", l.id.text);
        put_int(record, "files_removed", l.files_removed);
        TRY(ledger_append(vault->ledger, "orphan_removed", record, NULL, e));
    }
    return true;
}

/* What a replacement leaves when its process dies. Every writer holds the vault's lock. */
static bool remove_temporaries(const struct vault *vault, enum place place, struct err *e)
{
    SCOPED(free_scoped) char *folder = vault_path(vault, place, NULL);
    return shred_temporaries(folder, e);
}

bool retention_reconcile(struct vault *vault, const char *id, struct tallies *out, struct err *e)
{
    SCOPED(fd_close) int lock = -1;
    SCOPED(buf_free) struct buf ids = { 0 };
    struct err failure;
    bool sound = true;
    if (!vault_exists(vault))
        return true;
    TRY(vault_lock(vault, &lock, e) && vault_ids(vault, PLACE_LIVE, &ids, e));
    for (size_t at = 0; at < ids.n; at += sizeof(struct uuid)) {
        if ((id && strcmp(id, buf_text(&ids) + at) != 0) ||
            reconcile_one(vault, buf_text(&ids) + at, out, &failure))
            continue;
        *e = failure;
        sound = false;
    }
    if (id)
        return sound;
    return remove_temporaries(vault, PLACE_LIVE, e) && remove_temporaries(vault, PLACE_KEYS, e) &&
           remove_orphans(vault, PLACE_KEYS, &out->of[OBJECT_SESSION], e) &&
           remove_orphans(vault, PLACE_OBJECTS, &out->of[OBJECT_SESSION], e) && sound;
}

void tally_write(const struct tally *tally, struct node out)
{
    put_int(out, "scanned", tally->scanned);
    put_int(out, "changed", tally->changed);
    put_int(out, "orphaned", tally->orphaned);
    put_int(out, "abandoned_active", tally->abandoned_active);
    put_int(out, "unchanged", tally->scanned - tally->changed);
    put_lines(out, "notes", buf_slice(&tally->notes));
}

void tallies_free(struct tallies *tallies)
{
    for (size_t i = 0; i < COUNT(tallies->of); i++)
        buf_free(&tallies->of[i].notes);
}

bool retention_set(struct vault *vault, const char *id, struct retention retention, struct err *e)
{
    SCOPED(fd_close) int lock = -1;
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    const char *change;
    return vault_lock(vault, &lock, e) && lifecycle_load(vault, id, &l, e) &&
           lifecycle_is_usable(&l, e) && lifecycle_retain(&l, retention, e) &&
           commit_with_report(vault, &l, e) && settle(vault, &l, &(struct tally){ 0 }, &change, e);
}

bool retention_cleanup(struct vault *vault, const char *id, enum cleanup_reason reason,
                       struct err *e)
{
    SCOPED(fd_close) int lock = -1;
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    return vault_lock(vault, &lock, e) && lifecycle_load(vault, id, &l, e) &&
           clean(vault, &l, reason, e);
}

/* Makes a place temporary, so that no crash leaves it in use and half overwritten. */
static void set_aside(const struct vault *vault, enum place place, const char *name)
{
    SCOPED(free_scoped) char *folder = vault_path(vault, place, NULL);
    SCOPED(free_scoped) char *live = vault_path(vault, PLACE_LIVE, NULL);
    SCOPED(free_scoped) char *aside = text_format("%s/%s.tmp", live, name);
    (void)!rename(folder, aside); /* If it stays, it is shredded where it is. */
}

bool retention_erase_all(struct vault *vault, int64_t *objects, struct err *e)
{
    SCOPED(fd_close) int lock = -1;
    SCOPED(buf_free) struct buf ids = { 0 };
    SCOPED(node_free) struct node record = node_new();
    SCOPED(free_scoped) char *folder = text_format("%s/vault", vault->state);
    SCOPED(free_scoped) char *keys = vault_path(vault, PLACE_KEYS, NULL);
    SCOPED(free_scoped) char *files = vault_path(vault, PLACE_OBJECTS, NULL);
    TRY(vault_lock(vault, &lock, e));
    /* Each gets its own deletion record if it can. Whatever fails here is shredded below. */
    (void)!vault_ids(vault, PLACE_LIVE, &ids, e);
    for (size_t at = 0; at < ids.n; at += sizeof(struct uuid)) {
        SCOPED(lifecycle_free) struct lifecycle l = { 0 };
        (void)!(lifecycle_load(vault, buf_text(&ids) + at, &l, e) &&
                clean(vault, &l, REASON_MANUAL, e));
    }
    *objects = (int64_t)(ids.n / sizeof(struct uuid));
    /* Without the objects' folder there is no vault, so no crash leaves half of one. The lock
     * stays, or a process that waits for it would hold another one than the next. */
    TRY(keys_retire_master(vault, e) && shred_all_but(keys, "", "", e) &&
        shred(files, &(struct shredded){ 0 }, e));
    set_aside(vault, PLACE_REPORTS, "reports");
    set_aside(vault, PLACE_ENDED, "ended");
    TRY(shred_all_but(folder, "lock", "", e));
    put_int(record, "objects", *objects);
    return ledger_append(vault->ledger, "vault_erased", record, NULL, e) ||
           fail_within(e, "the vault was destroyed, but that is not recorded");
}
