#include "session/retained.h"

#include "ledger/search.h"
#include "session/report.h"
#include "vault/catalog.h"
#include "vault/retention.h"

enum { TRANSCRIPT_FORMAT = 1 };

void retained_bind(struct retained *session, const char *corpus_id)
{
    struct uuid id = { 0 };
    size_t count = BUF_COUNT(&session->corpora, struct uuid);
    snprintf(id.text, sizeof id.text, "%s", corpus_id);
    if (!count || strcmp(BUF_ITEMS(&session->corpora, struct uuid)[count - 1].text, id.text) != 0)
        BUF_PUSH(&session->corpora, id);
}

bool retained_quoting(struct vault *vault, const char *corpus_id, struct buf *ids, struct err *e)
{
    SCOPED(node_free) struct node holder = node_new();
    struct node rows = put_array(holder, "rows");
    TRY(catalog_list(vault, OBJECT_SESSION, rows, e));
    SCOPED(json_free) yyjson_doc *doc = node_freeze(rows);
    size_t i, n, j, m;
    yyjson_val *row, *used;
    yyjson_arr_foreach (yyjson_doc_get_root(doc), i, n, row) {
        struct uuid id = { 0 };
        yyjson_arr_foreach (yyjson_obj_get(row, "corpus_ids"), j, m, used)
            if (yyjson_equals_str(used, corpus_id) && !json_bool(row, "cleanup_successful"))
                snprintf(id.text, sizeof id.text, "%s", json_text(row, "session_id"));
        if (*id.text)
            BUF_PUSH(ids, id);
    }
    return true;
}

bool retained_settle_quoting(struct vault *vault, const struct buf *ids, bool destroy,
                             struct node reply, struct err *e)
{
    struct node quoting = put_array(reply, "quoting_sessions");
    for (size_t i = 0; i < BUF_COUNT(ids, struct uuid); i++) {
        const char *id = BUF_ITEMS(ids, struct uuid)[i].text;
        put_text(quoting, NULL, id);
        TRY(!destroy || retention_cleanup(vault, id, REASON_MANUAL, e));
    }
    put_bool(reply, "quoting_sessions_destroyed", destroy);
    return true;
}

/* A record is the settings from there on, or a turn. */
static bool read_record(void *context, struct slice text, struct err *e)
{
    struct retained *session = context;
    SCOPED(json_free) yyjson_doc *doc = NULL;
    TRY(json_parse(text, "the transcript", &doc, e));
    yyjson_val *record = yyjson_doc_get_root(doc);
    if (json_text(record, "user")) {
        transcript_add(&session->transcript, json_slice(record, "user"),
                       json_slice(record, "assistant"));
        return true;
    }
    if (json_int(record, "format") != TRANSCRIPT_FORMAT)
        return fail(e, "the transcript was written by a later tacet");
    if (json_text(record, "corpus"))
        retained_bind(session, json_text(record, "corpus"));
    buf_truncate(&session->model, 0);
    buf_truncate(&session->transcript.system, 0);
    buf_add(&session->model, json_slice(record, "model"));
    buf_add(&session->transcript.system, json_slice(record, "system"));
    return true;
}

bool retained_read(struct vault *vault, const char *prefix, struct retained *out, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    return catalog_find(vault, OBJECT_SESSION, prefix, &l, e) &&
           object_open(vault, l.id.text, &out->object, e) &&
           object_read_log(&out->object, read_record, out, e);
}

void retained_write(const struct retained *session, struct node out)
{
    const struct transcript *transcript = &session->transcript;
    put_text(out, "session_id", session->object.id.text);
    put_slice(out, "model", buf_slice(&session->model));
    put_slice(out, "system", buf_slice(&transcript->system));
    struct node turns = put_array(out, "turns");
    for (size_t i = 0; i < transcript->count; i++) {
        struct node turn = put_object(turns, NULL);
        put_slice(turn, "user", buf_slice(&transcript->turns[i].prompt));
        put_slice(turn, "assistant", buf_slice(&transcript->turns[i].answer));
    }
}

void retained_describe_unfinished(struct uuid id, const struct model *model, struct node report)
{
    put_int(report, "format", REPORT_FORMAT);
    put_text(report, "session_id", id.text);
    put_text(report, "verdict", verdict_names[VERDICT_PARTIAL]);
    put_text(put_array(report, "verdict_reasons"), NULL,
             "the session is still running, or its process died, so no wipe was measured");
    put_text(report, "started_at", timestamp_of(wall_ms()).text);
    put_bool(report, "history_stored", true);
    put_text(report, "security_mode", mode_names[MODE_STANDARD]);
    put_text(report, "model_id", model->id);
    put_text(report, "residual_risk", "Not measured.");
}

bool retained_hold(struct retained *session, struct vault *vault, struct uuid id,
                   const struct model *model, struct retention retention, struct err *e)
{
    SCOPED(node_free) struct node facts = node_new(), report = node_new(), settings = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(free_scoped) char *path = realpath(model->path, NULL);
    const struct object_notes notes = { facts, report };
    retained_describe_unfinished(id, model, report);
    put_text(facts, "security_mode", mode_names[MODE_STANDARD]);
    put_text(facts, "model_id", model->id);
    put_text(facts, "model_name", model->name);
    put_int(settings, "format", TRANSCRIPT_FORMAT);
    put_text(settings, "model", model->is_registered || !path ? model->id : path);
    put_slice(settings, "system", buf_slice(&session->transcript.system));
    struct node corpora = put_array(facts, "corpus_ids");
    for (size_t i = 0; i < BUF_COUNT(&session->corpora, struct uuid); i++) {
        put_text(corpora, NULL, BUF_ITEMS(&session->corpora, struct uuid)[i].text);
        put_text(settings, "corpus", BUF_ITEMS(&session->corpora, struct uuid)[i].text);
    }
    node_write(settings, false, &text);
    if (!session->object.vault)
        return object_create(
            vault, &(struct object_plan){ OBJECT_SESSION, id, buf_slice(&text), retention, notes },
            &session->object, e);
    /* Another process may have added turns since it was read. */
    off_t read_to = session->object.log_end;
    return object_hold(&session->object, notes, e) &&
           (session->object.log_end == read_to ||
            fail_busy(e, "the session has just changed; resume it again")) &&
           object_append(&session->object, buf_slice(&text), e);
}

bool retained_add_turn(struct retained *session, struct slice prompt, struct slice answer,
                       struct err *e)
{
    if (session->object.holding) {
        SCOPED(node_free) struct node turn = node_new();
        SCOPED(buf_free) struct buf text = { 0 };
        put_text(turn, "at", timestamp_of(wall_ms()).text);
        put_slice(turn, "user", prompt);
        put_slice(turn, "assistant", answer);
        node_write(turn, false, &text);
        if (!object_append(&session->object, buf_slice(&text), e))
            return fail_within(e, "the turn was not stored");
    }
    transcript_add(&session->transcript, prompt, answer);
    return true;
}

void retained_forget(struct retained *session)
{
    transcript_free(&session->transcript);
    buf_free(&session->model);
    buf_free(&session->corpora);
}

void retained_close(struct retained *session)
{
    retained_forget(session);
    object_close(&session->object);
}

static bool keep_report(void *context, yyjson_val *record, struct slice text, struct err *e)
{
    (void)text, (void)e;
    struct node *report = context;
    if (!yyjson_is_obj(yyjson_obj_get(record, "report")))
        return true;
    node_free(report);
    *report = node_copy_of(yyjson_obj_get(record, "report"));
    report_put_mark(*report, json_int(record, "seq"), json_text(record, "chain_hash"));
    return true;
}

bool retained_report(struct vault *vault, const char *prefix, struct node *out, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    SCOPED(records_close) struct records records = { 0 };
    if (catalog_find(vault, OBJECT_SESSION, prefix, &l, e))
        return catalog_report(vault, &l, out, e);
    TRY(e->cause == CAUSE_UNKNOWN && records_open(&records, vault->ledger->folder, e) &&
        search_records(&records, &(struct search){ "session_ended", prefix, 0, keep_report, out },
                       e));
    return out->doc ||
           fail_unknown(
               e, "that session has no report: it is still running, or its process was killed");
}
