#include <inttypes.h>

#include "cli/commands.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "os/interrupt.h"
#include "session/validation.h"

static bool print_scorecard(yyjson_val *card, struct err *e)
{
    SCOPED(buf_free) struct buf rows = { 0 };
    size_t i, n;
    yyjson_val *stage, *history = yyjson_obj_get(card, "history");
    buf_add_text(&rows, "STAGE\tRUNS WITH RESIDUE\tTEXT\tTOKEN IDS\tBYTES NOT ZERO\tEVIDENCE\n");
    yyjson_arr_foreach (yyjson_obj_get(card, "stages"), i, n, stage) {
        buf_printf(&rows, "%s\t%" PRId64 " of %" PRId64 "\t%" PRId64 "\t%" PRId64 "\t",
                   json_text(stage, "stage"), json_int(stage, "runs_with_residue"),
                   json_int(stage, "runs"), json_int(stage, "text_matches"),
                   json_int(stage, "token_matches"));
        if (slice_starts(json_slice(stage, "evidence"), slice_of("read_back")))
            buf_printf(&rows, "%" PRId64, json_int(stage, "bytes_not_zero"));
        else
            buf_add_text(&rows, "-");
        buf_printf(&rows, "\t%s\n", json_text(stage, "evidence"));
    }
    const char *recommended = json_text(card, "recommended_stage");
    return out_table(&rows, e) &&
           out_format(e,
                      "\nRecommended: %s. %s\nTrend: %s; the gate failed in %" PRId64
                      " of the %" PRId64 " runs kept.\nGate: %s\n",
                      recommended ? recommended : "nothing", json_text(card, "recommendation"),
                      json_text(history, "trend"), json_int(history, "gates_failed"),
                      json_int(history, "runs"), json_text(card, "gate"));
}

bool command_validate(struct app *app, struct err *e)
{
    const char *rounds_text = NULL;
    int64_t rounds = USUAL_ROUNDS;
    struct model_flags words = { 0 };
    struct flag flags[MOST_FLAGS] = { { "rounds", "N", "Canaries for each stage; 3 by default",
                                        .value = &rounds_text } };
    SCOPED(model_free) struct model model = { 0 };
    SCOPED(node_free) struct node scorecard = node_new();
    model_flags_add(&words, false, flags);
    TRY(app_begin(app, &(struct usage){ .flags = flags, .takes_json = true }, e) &&
        flag_int("--rounds", rounds_text, 1, MOST_ROUNDS, &rounds, e) && app_protect(app, e) &&
        model_flags_resolve(&words, &app->config, NULL, &model, e));
    interrupt_catch();
    TRY(validation_run(&app->vault, &model, rounds, interrupt_fd(), progress_bar, scorecard, e));
    SCOPED(json_free) yyjson_doc *doc = node_freeze(scorecard);
    yyjson_val *card = yyjson_doc_get_root(doc);
    TRY(app->json ? out_json(scorecard, true, e) : print_scorecard(card, e));
    const char *reason = yyjson_get_str(yyjson_ptr_get(card, "/gate_reasons/0"));
    return !reason || fail(e, "the release gate failed: %s", reason);
}
