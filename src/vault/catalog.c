#include "vault/catalog.h"

#include <dirent.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"

enum { REPORT_LIMIT = 16 << 20 };

struct lifecycles {
    struct lifecycle *list;
    size_t count;
};

static void lifecycles_free(struct lifecycles *all)
{
    for (size_t i = 0; i < all->count; i++)
        lifecycle_free(&all->list[i]);
    free(all->list);
}

static int by_id(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int newest_first(const void *a, const void *b)
{
    int64_t x = ((const struct lifecycle *)a)->created_at,
            y = ((const struct lifecycle *)b)->created_at;
    return (x < y) - (x > y);
}

/* A damaged entry is an error only when it is asked for by id; reconciliation tells of the rest. */
static bool load(struct vault *vault, enum object_kind kind, const char *prefix, bool with_ended,
                 struct lifecycles *out, struct err *e)
{
    SCOPED(fd_close) int lock = -1;
    SCOPED(buf_free) struct buf ids = { 0 };
    TRY(!vault_exists(vault) ||
        (vault_lock(vault, &lock, e) && vault_ids(vault, PLACE_LIVE, &ids, e) &&
         (!with_ended || vault_ids(vault, PLACE_ENDED, &ids, e))));
    struct uuid *id = (struct uuid *)buf_room(&ids, 0) - ids.n / sizeof *id;
    size_t count = ids.n / sizeof *id;
    qsort(id, count, sizeof *id, by_id);
    out->list = must_have(calloc(count + 1, sizeof *out->list));
    for (size_t i = 0; i < count; i++) {
        struct lifecycle *l = &out->list[out->count];
        if ((i && !by_id(&id[i - 1], &id[i])) ||
            strncasecmp(id[i].text, prefix, strlen(prefix)) != 0)
            continue;
        bool loaded = lifecycle_load(vault, id[i].text, l, e);
        if (loaded && l->kind == (int)kind)
            out->count++;
        else
            lifecycle_free(l);
        TRY(loaded || !*prefix);
    }
    qsort(out->list, out->count, sizeof *out->list, newest_first);
    return true;
}

bool catalog_usable(struct vault *vault, enum object_kind kind, struct buf *ids, struct err *e)
{
    SCOPED(lifecycles_free) struct lifecycles all = { 0 };
    TRY(load(vault, kind, "", false, &all, e));
    for (const struct lifecycle *l = all.list; l < all.list + all.count; l++)
        if (lifecycle_is_usable(l, &(struct err){ 0 }))
            BUF_PUSH(ids, l->id);
    return true;
}

bool catalog_find(struct vault *vault, enum object_kind kind, const char *prefix,
                  struct lifecycle *out, struct err *e)
{
    SCOPED(lifecycles_free) struct lifecycles all = { 0 };
    TRY(!*prefix || load(vault, kind, prefix, true, &all, e));
    static const char *const listed_by[] = { "session list", "corpus list", "agent list",
                                             "context recordings" };
    if (!all.count)
        return fail_unknown(e, "no retained %s has that id; see 'tacet %s'",
                            object_kind_names[kind], listed_by[kind]);
    if (all.count > 1)
        return fail_setup(e, "several ids start like that; give more of it");
    struct lifecycle found = all.list[0];
    all.list[0] = *out;
    *out = found;
    return true;
}

bool catalog_outcome(struct vault *vault, enum object_kind kind, const char *id,
                     const char *message, struct node out, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    TRY(catalog_find(vault, kind, id, &l, e));
    put_text(out, object_id_keys[kind], l.id.text);
    put_text(out, "message", message);
    lifecycle_write(&l, "lifecycle_state", out);
    return true;
}

static int64_t count_files(const char *folder)
{
    struct dirent **files = NULL;
    int64_t count = 0;
    for (int n = scandir(folder, &files, NULL, NULL); n-- > 0; free(files[n]))
        count += files[n]->d_name[0] != '.';
    free(files);
    return count;
}

static void put_row(const struct vault *vault, const struct lifecycle *l, struct node row)
{
    SCOPED(free_scoped) char *files = vault_path(vault, PLACE_OBJECTS, l->id.text);
    SCOPED(free_scoped) char *report = vault_path(vault, PLACE_REPORTS, l->id.text);
    size_t i, n;
    yyjson_val *key, *value;
    put_text(row, object_id_keys[l->kind], l->id.text);
    put_text(row, l->kind == OBJECT_CORPUS ? "created_at" : "started_at",
             timestamp_of(l->created_at).text);
    yyjson_obj_foreach (l->facts, i, n, key, value)
        put_copy(row, yyjson_get_str(key), value);
    put_text(row, "workspace", files);
    put_text(row, "report_path", report);
    put_int(row, "artifacts_detected", count_files(files));
    put_bool(row, "report_available", access(report, R_OK) == 0);
    put_bool(row, "cleanup_attempted", l->state >= STATE_CLEANUP_PENDING);
    put_bool(row, "cleanup_successful", l->state == STATE_CLEANUP_SUCCEEDED);
    put_bool(row, "workspace_deleted", access(files, F_OK) < 0);
    lifecycle_write(l, "state", put_object(row, "lifecycle"));
}

bool catalog_list(struct vault *vault, enum object_kind kind, struct node rows, struct err *e)
{
    SCOPED(lifecycles_free) struct lifecycles all = { 0 };
    TRY(load(vault, kind, "", true, &all, e));
    for (size_t i = 0; i < all.count; i++)
        put_row(vault, &all.list[i], put_object(rows, NULL));
    return true;
}

void catalog_amend_report(const struct lifecycle *l, struct node report)
{
    struct node cleanup = { report.doc, yyjson_mut_obj_get(report.value, "cleanup") };
    cleanup = yyjson_mut_is_obj(cleanup.value) ? cleanup : put_object(report, "cleanup");
    put_bool(cleanup, "attempted", l->state >= STATE_CLEANUP_PENDING);
    put_bool(cleanup, "successful", l->state == STATE_CLEANUP_SUCCEEDED);
    put_bool(cleanup, "workspace_deleted", l->state == STATE_CLEANUP_SUCCEEDED);
    put_int(cleanup, "files_removed", l->files_removed);
    put_int(cleanup, "directories_removed", l->directories_removed);
    if (l->state == STATE_CLEANUP_FAILED)
        put_text(cleanup, "error", l->note);
    lifecycle_write(l, "state", put_object(report, "lifecycle"));
    struct node erasure = put_object(report, "erasure"), mark = put_object(erasure, "ledger");
    lifecycle_write_erasure(l, erasure);
    put_int(mark, "seq", l->ledger_seq);
    put_text(mark, "hash", l->ledger_hash);
    if (l->state != STATE_CLEANUP_SUCCEEDED || l->unrecorded)
        put_null(erasure, "ledger");
}

bool catalog_report(const struct vault *vault, const struct lifecycle *l, struct node *out,
                    struct err *e)
{
    SCOPED(free_scoped) char *path = vault_path(vault, PLACE_REPORTS, l->id.text);
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(json_free) yyjson_doc *doc = NULL;
    TRY(file_read(path, REPORT_LIMIT, &text, e) && json_parse(buf_slice(&text), path, &doc, e));
    if (!yyjson_is_obj(yyjson_doc_get_root(doc)))
        return fail(e, "%s is damaged", path);
    *out = node_copy_of(yyjson_doc_get_root(doc));
    catalog_amend_report(l, *out);
    return true;
}
