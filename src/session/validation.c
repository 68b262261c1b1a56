#include "session/validation.h"

#include "session/scorecard.h"

enum { NONE, FREE_ONLY, RESTART, KV_CLEAR, FULL_WIPE, GPU_CLEAR, STAGES };
enum { CANARY_BYTES = 16, ANSWER_TOKENS = 8 };

static const struct {
    const char *name, *evidence;
} stages[STAGES] = {
    { "none", "marker_scan" },
    { "free_only", "marker_scan" },
    { "restart_and_churn", "marker_scan" },
    { "kv_clear", "marker_scan" },
    { "full_wipe", "read_back_and_marker_scan" },
    { "gpu_clear", "read_back" },
};

struct score {
    int64_t runs, runs_with_residue, inconclusive_runs, text_matches, token_matches, bytes_not_zero;
};

#define COUNTED(member)                                                                            \
    {                                                                                              \
        FIELD(struct score, member, FIELD_INT)                                                     \
    }
static const struct field score_fields[] = {
    COUNTED(runs),
    COUNTED(runs_with_residue),
    COUNTED(inconclusive_runs),
    COUNTED(text_matches),
    COUNTED(token_matches),
    COUNTED(bytes_not_zero),
    { 0 },
};

static void score_run(struct score *score, struct score run)
{
    score->runs++;
    score->runs_with_residue += run.text_matches || run.token_matches || run.bytes_not_zero;
    score->inconclusive_runs += run.inconclusive_runs;
    score->text_matches += run.text_matches;
    score->token_matches += run.token_matches;
    score->bytes_not_zero += run.bytes_not_zero;
}

static bool discard(void *context, bool is_reasoning, struct slice text, struct err *e)
{
    (void)context, (void)is_reasoning, (void)text, (void)e;
    return true;
}

static bool send_canary(struct session *session, int wake, struct err *e)
{
    SCOPED(buf_free) struct buf prompt = { 0 };
    buf_add_text(&prompt, "Repeat ");
    for (int i = 0; i < CANARY_BYTES; i++)
        buf_add(&prompt,
                (struct slice){ &(uint8_t){ (uint8_t)('a' + randombytes_uniform(26)) }, 1 });
    return session_ask(session, buf_slice(&prompt), &(struct listener){ .text = discard }, wake,
                       &(struct call){ 0 }, e);
}

static bool try_stage(struct session *session, int stage, struct score *score, struct err *e)
{
    struct evidence found = { 0 };
    TRY(session_try_stage(session, stages[stage].name, &found, e));
    /* The control must find the canary itself; the last token ids may be the template's alone. */
    bool blind = stage == NONE && !found.live.matches[MARK_KINDS + MARK_PROMPT];
    struct score run = { .inconclusive_runs = blind || !found.live.complete };
    for (size_t i = 0; i < MARKERS_MOST; i++)
        *(i % MARK_KINDS == MARK_TOKENS ? &run.token_matches : &run.text_matches) +=
            (int64_t)found.live.matches[i];
    score_run(score, run);
    return true;
}

/* The full wipe is judged by the same report as a user's session. */
static void score_report(yyjson_val *report, struct score scores[STAGES])
{
    yyjson_val *wiped = yyjson_ptr_get(report, "/llama_runtime/wiped"),
               *gpu = yyjson_obj_get(wiped, "gpu");
    struct score run = { .bytes_not_zero = json_int(wiped, "engine_bytes") -
                                           json_int(wiped, "engine_bytes_read_back_zero") };
    size_t i, n, j, m;
    yyjson_val *phase, *pattern;
    yyjson_arr_foreach (yyjson_ptr_get(report, "/process_scan/phases"), i, n, phase) {
        if (slice_starts(json_slice(phase, "phase"), slice_of("live_")))
            continue;
        run.inconclusive_runs |= slice_equal(json_slice(phase, "status"), slice_of("inconclusive"));
        yyjson_arr_foreach (yyjson_obj_get(phase, "patterns"), j, m, pattern) {
            bool tokens = slice_equal(json_slice(pattern, "pattern_kind"),
                                      slice_of(marker_kind_names[MARK_TOKENS]));
            *(tokens ? &run.token_matches : &run.text_matches) +=
                json_int(pattern, "matches_found");
        }
    }
    score_run(&scores[FULL_WIPE], run);
    if (yyjson_is_str(yyjson_ptr_get(report, "/llama_runtime/gpu")))
        score_run(&scores[GPU_CLEAR],
                  (struct score){ .inconclusive_runs = !json_int(gpu, "buffers_that_held_data"),
                                  .bytes_not_zero = json_int(gpu, "bytes") -
                                                    json_int(gpu, "bytes_read_back_zero") });
}

/* After a weak stage the session gets a second canary, so that the full wipe has one to remove. */
static bool run_session(const struct session_plan *plan, int stage, int wake,
                        struct score scores[STAGES], struct err *e)
{
    struct session *session;
    SCOPED(json_free) yyjson_doc *report = NULL;
    bool ran = session_start(plan, wake, &session, e) &&
               session_try_stage(session, "plain_heap", &(struct evidence){ 0 }, e) &&
               send_canary(session, wake, e) && try_stage(session, stage, &scores[stage], e) &&
               send_canary(session, wake, e);
    TRY(session_end(session, ran ? NULL : e, &report, ran ? e : &(struct err){ 0 }) && ran);
    score_report(yyjson_doc_get_root(report), scores);
    return true;
}

static void judge(const struct score scores[STAGES], struct node card)
{
    const struct score *control = &scores[NONE], *wipe = &scores[FULL_WIPE],
                       *gpu = &scores[GPU_CLEAR];
    const struct {
        bool applies;
        const char *reason;
    } rules[] = {
        { control->inconclusive_runs || wipe->inconclusive_runs || gpu->inconclusive_runs,
          "the control is blind: a canary was not found where it was known to be" },
        { wipe->runs_with_residue > 0, "something was left after the full wipe" },
        { gpu->runs_with_residue > 0, "GPU memory did not read back as zero" },
    };
    put_text(card, "gate", "passed");
    struct node reasons = put_array(card, "gate_reasons"), list = put_array(card, "stages");
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].applies)
            put_text(reasons, NULL, rules[i].reason);
    bool passes = !yyjson_mut_arr_size(reasons.value);
    put_text(card, "gate", passes ? "passed" : "failed");
    for (int i = 0; i < STAGES && scores[i].runs; i++) {
        struct node row = put_object(list, NULL);
        put_text(row, "stage", stages[i].name);
        put_text(row, "evidence", stages[i].evidence);
        schema_write(score_fields, &scores[i], row);
    }
    /* A scan cannot see a KV cache, so a stage that only passes scans is never recommended. */
    put_text(card, "recommended_stage", passes ? stages[FULL_WIPE].name : NULL);
    put_text(card, "recommendation",
             passes
                 ? "Every page was read back as zero, and the scan that found the canaries before "
                   "found none. The other stages have only a scan to show, which cannot see a KV "
                   "cache or activations."
                 : "No stage was shown to forget here. Do not rely on this build on this machine.");
}

bool validation_run(struct vault *vault, const struct model *model, int64_t rounds, int wake,
                    struct watcher watcher, struct node scorecard, struct err *e)
{
    struct score scores[STAGES] = { 0 };
    struct model brief = *model;
    brief.settings.max_tokens = ANSWER_TOKENS;
    brief.settings.system = "";
    for (int64_t run = 0; run < rounds * FULL_WIPE; run++) {
        watcher_tell(watcher, "Validating", (uint64_t)run, (uint64_t)rounds * FULL_WIPE);
        TRY(run_session(&(struct session_plan){ vault, &brief, .mode = MODE_SECURE },
                        (int)(run % FULL_WIPE), wake, scores, e));
    }
    put_text(scorecard, "validated_at", timestamp_of(wall_ms()).text);
    put_text(scorecard, "model_id", model->id);
    put_text(scorecard, "tacet_version", TACET_VERSION);
    judge(scores, scorecard);
    return ledger_append(vault->ledger, "validation", scorecard, NULL, e) &&
           scorecard_keep(vault->state, model, scorecard, e);
}
