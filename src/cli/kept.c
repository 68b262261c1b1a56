#include "cli/kept.h"

#include <ctype.h>

#include "cli/output.h"
#include "ledger/receipt.h"
#include "vault/catalog.h"

bool kept_duration(const char *flag, const char *text, struct retention *out, struct err *e)
{
    static const struct {
        const char *suffix;
        int64_t minutes;
    } units[] = { { "", 1 },   { "m", 1 },       { "min", 1 },
                  { "h", 60 }, { "d", 24 * 60 }, { "w", 7 * 24 * 60 } };
    if (!text)
        return true;
    *out = (struct retention){ RETAIN_UNTIL_CLEANUP, 0 };
    if (strcasecmp(text, "forever") == 0)
        return true;
    char *suffix = NULL;
    int64_t count = isdigit((unsigned char)*text) ? strtoll(text, &suffix, 10) : 0;
    for (size_t i = 0; count > 0 && i < COUNT(units); i++)
        if (strcasecmp(suffix, units[i].suffix) == 0 &&
            count <= MOST_RETAINED_MINUTES / units[i].minutes)
            *out = (struct retention){ RETAIN_FOR_DURATION, count * units[i].minutes };
    return out->minutes ||
           fail_setup(e, "%s must be like 90m, 12h or 7d, up to 100 years, or 'forever'", flag);
}

void kept_add_until(struct buf *out, yyjson_val *lifecycle)
{
    const char *deadline = json_text(lifecycle, "retention_deadline");
    if (json_text(lifecycle, "cleanup_requested_at"))
        buf_add_text(out, "-");
    else if (deadline)
        buf_printf(out, "until %s", time_cell(deadline).text);
    else if (slice_equal(json_slice(lifecycle, "retention_policy"),
                         slice_of(retention_policy_names[RETAIN_EPHEMERAL])))
        buf_add_text(out, "while it is in use");
    else
        buf_add_text(out, "until it is cleaned up");
}

bool kept_show_table(struct node listed, enum object_kind kind, const char *state_key,
                     const char *if_none, struct err *e)
{
    SCOPED(json_free) yyjson_doc *doc = node_freeze(listed);
    SCOPED(buf_free) struct buf rows = { 0 };
    size_t i, n;
    yyjson_val *row;
    buf_add_text(&rows, "ID\tSTARTED\tMODEL\tSTATE\tKEPT\n");
    yyjson_arr_foreach (yyjson_doc_get_root(doc), i, n, row) {
        yyjson_val *lifecycle = yyjson_obj_get(row, "lifecycle");
        buf_printf(&rows, "%.8s\t%s\t", json_text(row, object_id_keys[kind]),
                   time_cell(json_text(row, "started_at")).text);
        add_cell(&rows, json_slice(row, "model_id"), "\t");
        add_cell(&rows,
                 state_key && !json_bool(row, "cleanup_attempted") ? json_slice(row, state_key)
                                                                   : json_slice(lifecycle, "state"),
                 "\t");
        kept_add_until(&rows, lifecycle);
        buf_add_text(&rows, "\n");
    }
    if (!n)
        tell(TONE_PLAIN, "%s", if_none);
    return !n || out_table(&rows, e);
}

bool kept_retain(struct app *app, const struct kept *kept, struct err *e)
{
    static const struct field policy_field[] = {
        { FIELD(struct retention, policy, FIELD_CHOICE), .choices = retention_policy_names }, { 0 }
    };
    const char *duration = NULL, *policy = NULL;
    const struct flag flags[] = {
        { "for", "TIME", "From now: 90m, 12h, 7d, or forever", .value = &duration },
        { "policy", "NAME", "A policy by its name in the API", .value = &policy },
        { 0 },
    };
    struct retention retention = { 0 };
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    SCOPED(node_free) struct node reply = node_new();
    TRY(app_begin(app, &(struct usage){ kept->operand, 1, 1, flags, .takes_json = true }, e));
    if (!duration && !policy)
        return fail_setup(e, "say how long, as in --for 7d or --for forever");
    TRY(kept_duration("--for", duration, &retention, e));
    int implied = retention.policy;
    TRY(!policy || schema_set(policy_field, "policy", policy, "--policy", &retention, e));
    if ((duration || retention.policy == RETAIN_FOR_DURATION) && implied != retention.policy)
        return fail_setup(e, "--for TIME goes with retain_for_duration, and with no other policy");
    TRY(kept->find(app, app->argv[0], &l, e) &&
        retention_set(&app->vault, l.id.text, retention, e) &&
        catalog_outcome(&app->vault, kept->kind, l.id.text, "its retention was changed", reply, e));
    if (app->json)
        return out_json(reply, true, e);
    SCOPED(json_free) yyjson_doc *doc = node_freeze(reply);
    SCOPED(buf_free) struct buf until = { 0 };
    kept_add_until(&until, yyjson_doc_get_root(doc));
    if (json_text(yyjson_doc_get_root(doc), "cleanup_completed_at"))
        tell(TONE_GOOD, "Destroyed %s %.8s.", object_kind_names[kept->kind], l.id.text);
    else
        tell(TONE_GOOD, "Keeping %s %.8s %s.", object_kind_names[kept->kind], l.id.text,
             buf_text(&until));
    return true;
}

bool kept_cleanup(struct app *app, const struct kept *kept, struct flag extra, struct err *e)
{
    const char *wanted = NULL;
    const struct flag flags[] = {
        { "receipt", "FILE", "Write the receipt there, and not in the state folder",
          .value = &wanted },
        extra,
        { 0 },
    };
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    SCOPED(node_free) struct node reply = node_new();
    SCOPED(buf_free) struct buf page = { 0 };
    TRY(app_begin(app, &(struct usage){ kept->operand, 1, 1, flags, .takes_json = true }, e) &&
        kept->find(app, app->argv[0], &l, e) &&
        retention_cleanup(&app->vault, l.id.text, REASON_MANUAL, e) &&
        catalog_find(&app->vault, kept->kind, l.id.text, &l, e) &&
        catalog_outcome(&app->vault, kept->kind, l.id.text, "it was destroyed", reply, e));
    SCOPED(free_scoped)
    char *path =
        wanted ? text_format("%s", wanted) : receipt_usual_path(app->config.state, l.id.text);
    if (!receipt_write(&app->ledger, l.ledger_seq, path, &page, e))
        return fail_within(e, "it was destroyed, but there is no receipt yet");
    put_text(reply, "receipt_path", path);
    TRY(app->json || out_text(buf_slice(&page), e));
    if (!app->json)
        tell(TONE_GOOD, "Destroyed. The receipt is %s, with this page beside it.", path);
    return (!kept->cleaned || kept->cleaned(app, l.id.text, reply, e)) &&
           (!app->json || out_json(reply, true, e));
}

bool kept_reconcile(struct app *app, const struct kept *kept, struct err *e)
{
    SCOPED(free_scoped) char *operand = text_format("[%s]", kept->operand);
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    SCOPED(node_free) struct node reply = node_new();
    TRY(app_begin(app,
                  &(struct usage){ operand, 0, 1, .leaves_state_alone = true, .takes_json = true },
                  e) &&
        (!app->argc || kept->find(app, app->argv[0], &l, e)));
    bool sound = retention_reconcile(&app->vault, app->argc ? l.id.text : NULL, &app->tidied, e);
    const struct tally *tally = &app->tidied.of[kept->kind];
    struct err failure = *e;
    if (app->argc)
        TRY(catalog_outcome(&app->vault, kept->kind, l.id.text, "it was reconciled", reply, e));
    else
        tally_write(tally, reply);
    TRY(app->json ? out_json(reply, true, e)
                  : out_format(e, "%s%jd checked, %jd changed.\n", buf_text(&tally->notes),
                               (intmax_t)tally->scanned, (intmax_t)tally->changed));
    *e = failure;
    return sound;
}
