#include "proxy/recording.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "context/health.h"

enum { MARKER_LIMIT = 4096 };

void gap_widen(struct gap *gap, int64_t snapshots, int64_t observations, int64_t from_ms)
{
    gap->snapshots += snapshots;
    gap->observations += observations;
    gap->from_ms = gap->from_ms && gap->from_ms < from_ms ? gap->from_ms : from_ms;
    gap->to_ms = wall_ms();
}

void gap_write(const struct gap *gap, const char *reason, const char *recording, struct node out)
{
    put_text(out, "recording", recording);
    put_text(out, "reason", reason);
    put_int(out, "from_ms", gap->from_ms);
    put_int(out, "to_ms", gap->to_ms);
    health_put_count(out, "snapshots_lost", gap->snapshots);
    health_put_count(out, "observations_lost", gap->observations);
}

/* A marker that nobody holds is that of a run that died, or could not write its last gap. */
static bool settle_marker(struct ledger *ledger, int folder, const char *id, struct err *e)
{
    SCOPED(fd_close) int fd = openat(folder, id, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(json_free) yyjson_doc *owed = NULL;
    struct stat status;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 || !status.st_nlink)
        return true;
    bool is_told = fd_read(fd, MARKER_LIMIT, id, &text, e) &&
                   json_parse(buf_slice(&text), id, &owed, e) &&
                   json_text(yyjson_doc_get_root(owed), "reason");
    SCOPED(node_free) struct node record = node_copy_of(is_told ? yyjson_doc_get_root(owed) : NULL);
    int64_t whole_at = status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
    if (!is_told)
        gap_write(&(struct gap){ -1, -1, whole_at, wall_ms() }, "crash", id, record);
    TRY(ledger_append(ledger, "gap", record, NULL, e));
    unlinkat(folder, id, 0);
    return true;
}

static bool settle_markers(struct ledger *ledger, const char *path, struct err *e)
{
    DIR *folder = opendir(path);
    bool done = folder || fail_errno(e, "cannot open %s", path);
    for (const struct dirent *entry; done && (entry = readdir(folder));)
        if (strlen(entry->d_name) == sizeof(struct uuid) - 1)
            done = settle_marker(ledger, dirfd(folder), entry->d_name, e);
    if (folder)
        closedir(folder);
    return done;
}

static void drop_marker(struct recording *r, bool removes)
{
    if (removes)
        unlink(r->marker_path);
    fd_close(&r->marker);
    free(r->marker_path);
}

bool recording_begin(struct recording *r, struct vault *vault, const struct recording_plan *plan,
                     struct err *e)
{
    SCOPED(free_scoped) char *folder = text_format("%s/proxy", vault->state);
    SCOPED(free_scoped) char *lock_path = text_format("%s/lock", folder);
    SCOPED(node_free) struct node facts = node_new();
    SCOPED(fd_close) int lock = -1; /* Or a new marker could be seen before it is held. */
    const struct object_plan object = {
        OBJECT_RECORDING, uuid_new(), slice_of(pieces_label), plan->retention, { .facts = facts }
    };
    put_bool(facts, "stores_content", plan->stores_content);
    TRY(folder_make(folder, e) && file_lock(lock_path, &lock, e) &&
        settle_markers(vault->ledger, folder, e));
    *r = (struct recording){ .marker_path = text_format("%s/%s", folder, object.id.text),
                             .marker = -1 };
    if (file_lock(r->marker_path, &r->marker, e) && file_sync_parent(r->marker_path, e) &&
        object_create(vault, &object, &r->object, e))
        return true;
    drop_marker(r, true);
    object_close(&r->object);
    *r = (struct recording){ 0 };
    return false;
}

void recording_is_whole(const struct recording *r)
{
    futimens(r->marker, NULL);
}

bool recording_end(struct recording *r, struct node owed, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    if (owed.doc) { /* Should this fail too, the next run takes it for a crash. */
        node_write(owed, false, &text);
        SCOPED(fd_close) int fd = open(r->marker_path, O_WRONLY | O_CLOEXEC);
        (void)!fd_write(fd, buf_slice(&text), r->marker_path, e);
    }
    bool done =
        object_finish(&r->object, STATE_COMPLETED_RETAINED, NULL, (struct object_notes){ 0 }, e);
    drop_marker(r, !owed.doc);
    object_close(&r->object);
    pieces_free(&r->pieces);
    *r = (struct recording){ 0 };
    return done;
}
