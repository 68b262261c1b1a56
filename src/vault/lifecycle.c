#include "vault/lifecycle.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

enum { REGISTRY_FORMAT = 1, ENTRY_LIMIT = 1 << 20 };

const char *const object_kind_names[] = { "session", "corpus", "task", "recording", NULL };
const char *const object_id_keys[] = { "session_id", "corpus_id", "task_id", "recording_id", NULL };
const char *const object_state_names[] = { "active",
                                           "abandoned_active",
                                           "completed_retained",
                                           "draft",
                                           "building",
                                           "ready",
                                           "ingestion_failed",
                                           "orphaned",
                                           "cleanup_pending",
                                           "cleanup_failed",
                                           "cleanup_succeeded",
                                           NULL };
const char *const retention_policy_names[] = { "retain_until_manual_cleanup", "retain_for_duration",
                                               "ephemeral_immediate", NULL };
const char *const cleanup_reason_names[] = { "",
                                             "ephemeral_policy",
                                             "manual_operator_request",
                                             "scheduled_retention_expiry",
                                             "startup_orphan_reconciliation",
                                             NULL };

#define KEY(member, type) FIELD(struct lifecycle, member, type)
#define NUMBER(member)                                                                             \
    {                                                                                              \
        KEY(member, FIELD_INT), .max = INT64_MAX                                                   \
    }
static const struct field lifecycle_fields[] = {
    { KEY(kind, FIELD_CHOICE), .choices = object_kind_names, .required = true },
    { KEY(state, FIELD_CHOICE), .choices = object_state_names, .required = true },
    { KEY(policy, FIELD_CHOICE), .choices = retention_policy_names, .required = true },
    { KEY(reason, FIELD_CHOICE), .choices = cleanup_reason_names },
    { KEY(note, FIELD_TEXT) },
    NUMBER(created_at),
    NUMBER(updated_at),
    NUMBER(deadline),
    NUMBER(cleanup_requested_at),
    NUMBER(cleanup_completed_at),
    { KEY(held, FIELD_BOOL) },
    { KEY(key_exposed, FIELD_BOOL) },
    NUMBER(files_removed),
    NUMBER(directories_removed),
    NUMBER(bytes_overwritten),
    { KEY(unrecorded, FIELD_BOOL) },
    NUMBER(ledger_seq),
    { KEY(ledger_hash, FIELD_TEXT) },
    { KEY(facts, FIELD_OBJECT) },
    { 0 },
};

bool lifecycle_load(const struct vault *vault, const char *id, struct lifecycle *out, struct err *e)
{
    SCOPED(free_scoped) char *live = vault_path(vault, PLACE_LIVE, id);
    SCOPED(free_scoped) char *ended = vault_path(vault, PLACE_ENDED, id);
    SCOPED(buf_free) struct buf text = { 0 };
    const char *path = access(live, F_OK) < 0 && errno == ENOENT ? ended : live;
    struct lifecycle l = { 0 };
    snprintf(l.id.text, sizeof l.id.text, "%s", id);
    lifecycle_free(out);
    TRY(file_read(path, ENTRY_LIMIT, &text, e));
    bool read = json_parse(buf_slice(&text), "it", &l.doc, e);
    yyjson_val *root = yyjson_doc_get_root(l.doc);
    if (read && json_int(root, "format") > REGISTRY_FORMAT) {
        fail(e, "%s was written by a later tacet", path);
    } else if (!read || !schema_read(lifecycle_fields, yyjson_obj_get(root, "object"), &l, e)) {
        fail(e, "%s is damaged: %s. Restore it, or remove it to have its object destroyed", path,
             e->text);
    } else {
        *out = l;
        return true;
    }
    lifecycle_free(&l);
    errno = EINVAL;
    return false;
}

bool lifecycle_save(const struct vault *vault, const struct lifecycle *l, struct err *e)
{
    SCOPED(free_scoped) char *live = vault_path(vault, PLACE_LIVE, l->id.text);
    SCOPED(node_free) struct node entry = node_new();
    put_int(entry, "format", REGISTRY_FORMAT);
    schema_write(lifecycle_fields, l, put_object(entry, "object"));
    if (l->state != STATE_CLEANUP_SUCCEEDED || l->unrecorded)
        return vault_store(vault, PLACE_LIVE, l->id.text, entry, e);
    /* Out of the way of reconciliation, which every command runs. */
    return vault_store(vault, PLACE_ENDED, l->id.text, entry, e) &&
           (unlink(live) == 0 || errno == ENOENT || fail_errno(e, "cannot remove %s", live));
}

bool lifecycle_commit(const struct vault *vault, struct lifecycle *l, struct err *e)
{
    SCOPED(node_free) struct node record = node_new();
    struct ledger_mark mark;
    bool deleted = l->state == STATE_CLEANUP_SUCCEEDED;
    l->unrecorded = true;
    TRY(lifecycle_save(vault, l, e));
    lifecycle_write_record(l, record);
    if (deleted)
        lifecycle_write_erasure(l, put_object(record, "erasure"));
    TRY(ledger_append(vault->ledger, deleted ? "deletion" : "lifecycle", record, &mark, e));
    struct lifecycle recorded = *l;
    recorded.unrecorded = false;
    recorded.ledger_seq = mark.seq;
    recorded.ledger_hash = mark.hash.text;
    return lifecycle_save(vault, &recorded, e) && lifecycle_load(vault, recorded.id.text, l, e);
}

void lifecycle_free(struct lifecycle *l)
{
    json_free(&l->doc);
    *l = (struct lifecycle){ 0 };
}

void lifecycle_move(struct lifecycle *l, enum object_state state, const char *note)
{
    l->state = (int)state;
    l->updated_at = wall_ms();
    l->note = note;
}

bool lifecycle_retain(struct lifecycle *l, struct retention retention, struct err *e)
{
    bool timed = retention.policy == RETAIN_FOR_DURATION;
    if (timed && (retention.minutes < 1 || retention.minutes > MOST_RETAINED_MINUTES))
        return fail_setup(e, "retain_for_duration needs retain_for_minutes, from 1 to %d",
                          MOST_RETAINED_MINUTES);
    l->policy = retention.policy;
    l->updated_at = wall_ms();
    l->deadline = timed ? l->updated_at + retention.minutes * 60000 : 0;
    return true;
}

bool lifecycle_is_expired(const struct lifecycle *l)
{
    return l->deadline && l->deadline <= wall_ms();
}

bool lifecycle_is_usable(const struct lifecycle *l, struct err *e)
{
    const char *kind = object_kind_names[l->kind];
    if (l->state < STATE_ORPHANED && !lifecycle_is_expired(l))
        return true;
    if (l->state < STATE_ORPHANED || l->reason == REASON_EXPIRY)
        return fail_gone(e, "%s %s expired at %s", kind, l->id.text,
                         timestamp_of(l->deadline).text);
    if (l->state == STATE_CLEANUP_SUCCEEDED)
        return fail_gone(e, "%s %s was cleaned up at %s", kind, l->id.text,
                         timestamp_of(l->cleanup_completed_at).text);
    return fail_gone(e, "%s %s no longer opens: its state is %s", kind, l->id.text,
                     object_state_names[l->state]);
}

static void put_time(struct node parent, const char *key, int64_t ms)
{
    struct timestamp time = timestamp_of(ms);
    put_text(parent, key, ms ? time.text : NULL);
}

void lifecycle_write(const struct lifecycle *l, const char *state_key, struct node out)
{
    put_text(out, state_key, object_state_names[l->state]);
    put_text(out, "retention_policy", retention_policy_names[l->policy]);
    put_time(out, "retention_deadline", l->deadline);
    put_time(out, "cleanup_requested_at", l->cleanup_requested_at);
    put_time(out, "cleanup_completed_at", l->cleanup_completed_at);
    put_text(out, "cleanup_reason", l->reason ? cleanup_reason_names[l->reason] : NULL);
    put_text(out, "state_note", l->note);
    put_time(out, "updated_at", l->updated_at);
}

void lifecycle_write_record(const struct lifecycle *l, struct node record)
{
    put_text(record, object_kind_names[l->kind], l->id.text);
    put_text(record, "created_at", timestamp_of(l->created_at).text);
    lifecycle_write(l, "state", record);
}

void lifecycle_write_erasure(const struct lifecycle *l, struct node out)
{
    put_text(out, "verdict",
             l->state == STATE_CLEANUP_SUCCEEDED ? "verified"
             : l->state == STATE_CLEANUP_FAILED  ? "failed"
                                                 : NULL);
    put_text(out, "method",
             "The object's key is overwritten and read back, then its ciphertext; both are "
             "unlinked, and checked to be gone.");
    put_int(out, "files_removed", l->files_removed);
    put_int(out, "directories_removed", l->directories_removed);
    put_int(out, "bytes_overwritten", l->bytes_overwritten);
    put_bool(out, "key_was_under_passphrase", !l->key_exposed);
    put_format(out, "remains",
               "%sBackups or snapshots that hold both the vault and its keys. An SSD or a "
               "copy-on-write file system can keep old blocks, %s",
               l->kind == OBJECT_CORPUS
                   ? "The original files, and retained sessions that quote them. "
                   : "",
               l->key_exposed ? "and without a passphrase a key recovered from those would open "
                                "ciphertext recovered with it; full-disk encryption covers that."
                              : "but a key recovered from those opens only with the passphrase.");
}
