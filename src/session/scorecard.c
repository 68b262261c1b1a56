#include "session/scorecard.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "ledger/hash.h"

enum { HISTORY_FORMAT = 1, HISTORY_LIMIT = 1 << 20, MOST_KEPT = 20 };

static char *history_path(const char *state, const struct model *model)
{
    SCOPED(buf_free) struct buf key = { 0 };
    struct utsname machine = { 0 };
    struct stat file = { 0 };
    uname(&machine);
    if (model->path) /* A model on a server has no file. */
        stat(model->path, &file);
    (void)!file_read("/etc/machine-id", 4096, &key, &(struct err){ 0 });
    buf_printf(&key, "%s\n%s\n%jd", machine.nodename, model->id, (intmax_t)file.st_size);
    return text_format("%s/validation/%.16s.json", state, hex_of(hash_of(buf_slice(&key))).text);
}

/* Oldest first; NULL when there are none. */
static bool load(const char *path, yyjson_doc **doc, yyjson_val **cards, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    if (!file_read(path, HISTORY_LIMIT, &text, e))
        return errno == ENOENT;
    yyjson_val *root =
        json_parse(buf_slice(&text), path, doc, e) ? yyjson_doc_get_root(*doc) : NULL;
    *cards = yyjson_obj_get(root, "scorecards");
    return (json_int(root, "format") == HISTORY_FORMAT && yyjson_is_arr(*cards)) ||
           fail(e,
                "%s is damaged, or was written by a later tacet; remove it to start a new history",
                path);
}

static bool passed(yyjson_val *card)
{
    return slice_equal(json_slice(card, "gate"), slice_of("passed"));
}

static void put_history(yyjson_val *cards, struct node history)
{
    size_t i, n, failed = 0;
    yyjson_val *card;
    yyjson_arr_foreach (cards, i, n, card)
        failed += !passed(card);
    bool now = passed(yyjson_arr_get_last(cards)), before = passed(yyjson_arr_get(cards, n - 2));
    put_int(history, "runs", (int64_t)n);
    put_int(history, "gates_failed", (int64_t)failed);
    put_text(history, "since", json_text(yyjson_arr_get_first(cards), "validated_at"));
    put_text(history, "trend",
             n < 2           ? "first_run"
             : now == before ? "unchanged"
             : now           ? "improved"
                             : "regressed");
}

bool scorecard_keep(const char *state, const struct model *model, struct node scorecard,
                    struct err *e)
{
    SCOPED(free_scoped) char *folder = text_format("%s/validation", state);
    SCOPED(free_scoped) char *lock_path = text_format("%s/lock", folder);
    SCOPED(free_scoped) char *path = history_path(state, model);
    SCOPED(fd_close) int lock = -1;
    SCOPED(json_free) yyjson_doc *old = NULL;
    SCOPED(node_free) struct node file = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    size_t i, n;
    yyjson_val *card, *cards = NULL;
    TRY(folder_make(folder, e) && file_lock(lock_path, &lock, e) && load(path, &old, &cards, e));
    put_int(file, "format", HISTORY_FORMAT);
    struct node kept = put_array(file, "scorecards");
    yyjson_arr_foreach (cards, i, n, card)
        if (n - i < MOST_KEPT)
            put_copy(kept, NULL, card);
    put_node(kept, NULL, scorecard);
    node_write(file, false, &text);
    SCOPED(json_free) yyjson_doc *all = node_freeze(kept);
    put_history(yyjson_doc_get_root(all), put_object(scorecard, "history"));
    return file_replace(path, buf_slice(&text), e);
}

bool scorecard_list(const char *state, const struct model *model, struct node out, struct err *e)
{
    SCOPED(free_scoped) char *path = history_path(state, model);
    SCOPED(json_free) yyjson_doc *doc = NULL;
    yyjson_val *cards = NULL;
    put_array(out, "scorecards");
    put_null(out, "history");
    TRY(load(path, &doc, &cards, e));
    if (yyjson_arr_size(cards)) {
        put_copy(out, "scorecards", cards);
        put_history(cards, put_object(out, "history"));
    }
    return true;
}

void scorecard_report(const char *state, const struct model *model, struct node report)
{
    SCOPED(free_scoped) char *path = history_path(state, model);
    SCOPED(json_free) yyjson_doc *doc = NULL;
    yyjson_val *cards = NULL;
    struct err e = { .text = "'tacet validate' has not run with this model here" }, failure;
    bool loaded = load(path, &doc, &cards, &failure);
    yyjson_val *card = loaded ? yyjson_arr_get_last(cards) : NULL;
    struct node latest = put_object(report, "memory_validation");
    put_text(latest, "status", card ? "measured" : "not_measured");
    put_null(report, "memory_validation_history");
    if (!card) {
        put_text(latest, "reason", loaded ? e.text : failure.text);
        return;
    }
    static const char *const keys[] = { "validated_at", "gate", "recommended_stage" };
    for (size_t i = 0; i < COUNT(keys); i++)
        put_copy(latest, keys[i], yyjson_obj_get(card, keys[i]));
    struct node residue = put_object(latest, "runs_with_residue");
    size_t i, n;
    yyjson_val *stage;
    yyjson_arr_foreach (yyjson_obj_get(card, "stages"), i, n, stage)
        put_int(residue, (const char *)json_slice(stage, "stage").p,
                json_int(stage, "runs_with_residue"));
    put_history(cards, put_object(report, "memory_validation_history"));
}
