#include "session/report.h"

#include <sys/prctl.h>

#include "base/measured.h"
#include "base/stamp.h"
#include "os/confine.h"
#include "os/machine.h"
#include "os/spawn.h"
#include "session/artifacts.h"
#include "session/capabilities.h"
#include "session/scorecard.h"

enum { SECCOMP_FILTERING = 2 };

static void put_phase(struct node phases, const char *name, const char *process, const char *status,
                      const struct scan *scan, const struct ending *ending)
{
    struct node phase = put_object(phases, NULL);
    put_text(phase, "phase", name);
    put_text(phase, "process", process);
    put_text(phase, "status", status);
    put_int(phase, "bytes_scanned", (int64_t)scan->bytes);
    put_int(phase, "regions_scanned", (int64_t)scan->regions);
    put_int(phase, "regions_skipped", (int64_t)scan->regions_skipped);
    struct node patterns = put_array(phase, "patterns");
    for (size_t first = 0, latest = MARK_KINDS; first < MARK_KINDS; first++, latest++) {
        if (!ending->marked[first] && !ending->marked[latest])
            continue;
        struct node pattern = put_object(patterns, NULL);
        put_text(pattern, "pattern_kind", marker_kind_names[first]);
        put_int(pattern, "matches_found", (int64_t)(scan->matches[first] + scan->matches[latest]));
    }
}

static const char *status_after(const struct scan *scan, bool residue, bool control_holds)
{
    return residue ? "residue_found" : scan->complete && control_holds ? "clean" : "inconclusive";
}

static void put_process_scan(struct node scan, const struct ending *ending)
{
    const struct evidence *engine = &ending->engine;
    const struct scan *after = &ending->controller_after;
    bool here = scan_total(&ending->controller_live) > 0;
    const char *engine_status =
        status_after(&engine->wiped, engine->wiped.bytes_not_zero, engine->control_holds);
    bool residue = scan_total(after) && !ending->had_company,
         shared = scan_total(after) && !residue;
    put_text(scan, "overall_status",
             residue                                   ? "residue_found"
             : shared && !engine->wiped.bytes_not_zero ? "inconclusive"
                                                       : engine_status);
    struct node phases = put_array(scan, "phases");
    put_phase(phases, "live_runtime", "engine",
              engine->control_holds ? "content_found" : "inconclusive", &engine->live, ending);
    put_phase(phases, ending->loaded ? "cleanup" : "failed_start_cleanup", "engine", engine_status,
              &engine->wiped, ending);
    put_phase(phases, "live_controller", "controller", here ? "content_found" : "inconclusive",
              &ending->controller_live, ending);
    put_phase(phases, "post_shutdown", "controller", status_after(after, residue, here && !shared),
              after, ending);
}

static void put_wiped(struct node wiped, const struct ending *ending)
{
    const struct scan *back = &ending->engine.wiped;
    uint64_t buffers = ending->kv_bytes + ending->compute_bytes;
    const char *unknown = "the engine could not say where its buffers were";
    put_int(wiped, "engine_bytes", (int64_t)ending->keeper_bytes);
    put_int(wiped, "engine_bytes_read_back_zero",
            (int64_t)(back->complete ? back->bytes - back->bytes_not_zero : 0));
    put_bytes(wiped, "kv_bytes", ending->engine.live.bytes ? (int64_t)ending->kv_bytes : -1,
              unknown);
    put_bytes(wiped, "compute_bytes",
              ending->engine.live.bytes ? (int64_t)ending->compute_bytes : -1, unknown);
    put_int(wiped, "allocator_bytes",
            ending->keeper_bytes > buffers ? (int64_t)(ending->keeper_bytes - buffers) : 0);
    put_int(wiped, "controller_bytes", (int64_t)ending->controller_bytes_wiped);
    put_int(wiped, "controller_bytes_scanned", (int64_t)ending->controller_after.bytes);
    put_unmeasured(wiped, "controller_last_wipe", "it follows this report");
    if (!ending->gpu.cleared)
        return;
    struct node gpu = put_object(wiped, "gpu");
    put_int(gpu, "buffers", ending->gpu.buffers);
    put_int(gpu, "buffers_that_held_data", ending->gpu.buffers_that_held_data);
    put_int(gpu, "bytes", ending->gpu.bytes_cleared);
    put_int(gpu, "bytes_read_back_zero", ending->gpu.bytes_read_back_zero);
}

/* Each step goes into the runtime's two lists and into the cleanup's operations. */
static void put_steps(struct node runtime, struct node operations, const struct ending *ending)
{
    const struct {
        const char *name;
        bool expected, observed;
        const char *details;
        bool is_unsure;
    } steps[] = {
        { "gpu_clear", ending->gpu.used,
          ending->gpu.cleared && ending->gpu.bytes_cleared == ending->gpu.bytes_read_back_zero,
          "KV and compute buffers on the GPU cleared and read back", false },
        { "engine_wipe", ending->started, ending->keeper_bytes > 0,
          "every page that the engine wrote to zeroed by a keeper", false },
        { "engine_read_back", ending->started, evidence_reads_zero(&ending->engine),
          "those pages read back as zero by the controller", false },
        { "engine_release", ending->started, ending->released,
          "the zeroed pages returned to the kernel", false },
        { "controller_wipe", true,
          ending->controller_after.complete && !scan_total(&ending->controller_after),
          "the controller's copies zeroed, and its memory searched", ending->had_company },
    };
    struct node expected = put_array(runtime, "cleanup_steps_expected");
    struct node observed = put_array(runtime, "cleanup_steps_observed");
    for (size_t i = 0; i < COUNT(steps); i++) {
        if (!steps[i].expected)
            continue;
        put_text(expected, NULL, steps[i].name);
        if (steps[i].observed)
            put_text(observed, NULL, steps[i].name);
        struct node operation = put_object(operations, NULL);
        put_text(operation, "operation", steps[i].name);
        put_text(operation, "status",
                 steps[i].observed    ? "successful"
                 : steps[i].is_unsure ? "inconclusive"
                                      : "failed");
        put_text(operation, "details", steps[i].details);
    }
}

static void put_confinement(struct node confinement, const struct ending *ending)
{
    const struct guard *guard = guard_current();
    /* The engine loads its model only once it is confined. */
    if (ending->loaded)
        put_int(confinement, "landlock_version", confine_landlock_version());
    else
        put_unmeasured(confinement, "landlock_version", "the engine did not finish starting");
    if (ending->seccomp_mode < 0)
        put_unmeasured(confinement, "seccomp", "the engine had already ended");
    else
        put_bool(confinement, "seccomp", ending->seccomp_mode == SECCOMP_FILTERING);
    put_bool(confinement, "dumpable", prctl(PR_GET_DUMPABLE) != 0);
    put_text(confinement, "swap",
             swap_cover_names[ending->started && ending->swap == SWAP_EXPOSED ? SWAP_EXPOSED
                                                                              : guard->swap]);
}

static void put_runtime(struct node runtime, struct node operations,
                        const struct report_facts *facts)
{
    static const char *const described[] = { "library", "backend", "gpu",
                                             "kernels", "threads", "window" };
    const struct ending *ending = facts->ending;
    SCOPED(free_scoped) char *how = spawn_describe(ending->status);
    put_int(runtime, "pid", ending->pid);
    put_text(runtime, "ending", ending->pid ? how : "never started");
    for (size_t i = 0; i < COUNT(described); i++)
        put_copy(runtime, described[i], engine_fact(facts->engine, described[i]));
    struct node ram = put_object(runtime, "ram");
    put_bytes(ram, "peak_bytes", ending->peak_resident_bytes, "the engine had already ended");
    put_int(ram, "controller_peak_bytes", machine_number("/proc/self/status", "VmHWM:") * 1024);
    put_bytes(ram, "before_bytes", ending->resident_bytes, "the engine had already ended");
    put_bytes(ram, "after_bytes", ending->released ? 0 : -1,
              "its memory was not seen to be released");
    vram_write(&ending->vram, runtime, "vram");
    put_wiped(put_object(runtime, "wiped"), ending);
    put_steps(runtime, operations, ending);
    put_confinement(put_object(runtime, "confinement"), ending);
}

static void put_lifecycle(struct node lifecycle, const struct report_facts *facts, bool cleaned)
{
    struct timestamp now = timestamp_of(wall_ms());
    put_text(lifecycle, "state", cleaned ? "cleanup_succeeded" : "cleanup_failed");
    put_text(lifecycle, "retention_policy", "ephemeral_immediate");
    put_null(lifecycle, "retention_deadline");
    put_text(lifecycle, "cleanup_requested_at", timestamp_of(facts->ended_at).text);
    put_text(lifecycle, "cleanup_completed_at", cleaned ? now.text : NULL);
    put_text(lifecycle, "cleanup_reason", "ephemeral_policy");
    put_text(lifecycle, "state_note",
             facts->failure ? facts->failure->text : "the session ended normally");
    put_text(lifecycle, "updated_at", now.text);
}

void report_put_history_policy(struct node object, const struct settings *settings)
{
    SCOPED(buf_free) struct buf policy = { 0 };
    buf_add_text(&policy, "the latest turns that fit the window");
    if (settings->chat_context_turn_limit != default_settings.chat_context_turn_limit)
        buf_printf(&policy, ", at most %d", (int)settings->chat_context_turn_limit);
    if (settings->chat_context_token_budget != default_settings.chat_context_token_budget)
        buf_printf(&policy, ", within %d tokens", (int)settings->chat_context_token_budget);
    put_text(object, "history_policy", buf_text(&policy));
}

static void put_profile(struct node profile, const struct report_facts *facts)
{
    put_int(profile, "turn_count", facts->turns);
    put_int(profile, "runtime_duration_ms", facts->ended_at - facts->started_at);
    report_put_history_policy(profile, &facts->model->settings);
    put_text(profile, "bound_corpus_id",
             grounding_is_on(facts->grounding) ? facts->grounding->corpus.id.text : NULL);
    put_int(profile, "grounded_turn_count", facts->grounding->turns);
    calls_write(&facts->totals, put_object(profile, "usage"));
}

static void put_retrieval(struct node report, const struct grounding *g)
{
    put_null(report, "retrieval");
    if (!grounding_is_on(g))
        return;
    struct node retrieval = put_object(report, "retrieval");
    put_text(retrieval, "corpus_id", g->corpus.id.text);
    put_int(retrieval, "top_k", (int64_t)g->top_k);
    put_int(retrieval, "retrieved_chunks", g->chunks);
    put_bool(retrieval, "context_injected", g->chunks > 0);
    wipes_write(&g->corpus.wipes, put_object(retrieval, "helpers"));
}

/* Returns the list of operations, still empty. */
static struct node put_cleanup(struct node cleanup, const struct report_facts *facts,
                               const char *error)
{
    put_bool(cleanup, "attempted", true);
    put_bool(cleanup, "successful", !error);
    /* A session has no workspace, so there is none left and nothing to remove. */
    put_bool(cleanup, "workspace_deleted", true);
    put_int(cleanup, "files_removed", 0);
    put_int(cleanup, "directories_removed", 0);
    put_text(cleanup, "scanned_folder", facts->state_folder);
    struct node artifacts = put_array(cleanup, "artifacts_detected");
    put_int(cleanup, "artifact_count",
            artifacts_scan(facts->state_folder, facts->started_at, artifacts));
    put_text(cleanup, "error", error);
    return put_array(cleanup, "sanitization_operations");
}

struct node report_build(const struct report_facts *facts)
{
    struct node report = node_new();
    put_int(report, "format", REPORT_FORMAT);
    put_text(report, "session_id", facts->session_id);
    put_null(report, "verdict");
    struct node reasons = put_array(report, "verdict_reasons");
    enum verdict verdict = verdict_of(facts->ending, reasons);
    put_text(report, "verdict", verdict_names[verdict]);
    put_text(report, "started_at", timestamp_of(facts->started_at).text);
    put_bool(report, "history_stored", false);
    put_text(report, "backend", "llama.cpp");
    put_text(report, "security_mode", facts->mode);
    put_text(report, "model_id", facts->model->id);
    put_int(report, "gpu_layers", yyjson_get_sint(engine_fact(facts->engine, "gpu_layers")));
    put_bool(report, "process_exited_cleanly", facts->ending->pid && facts->ending->status == 0);
    SCOPED(buf_free) struct buf risks = { 0 };
    verdict_add_risks(facts->ending, facts->in_arguments, &risks);
    put_text(report, "residual_risk", buf_text(&risks));

    const char *error = verdict == VERDICT_FAILED
                            ? yyjson_mut_get_str(yyjson_mut_arr_get_first(reasons.value))
                            : NULL;
    struct node operations = put_cleanup(put_object(report, "cleanup"), facts, error);
    put_lifecycle(put_object(report, "lifecycle"), facts, !error);
    put_profile(put_object(report, "session_profile"), facts);
    put_retrieval(report, facts->grounding);
    put_runtime(put_object(report, "llama_runtime"), operations, facts);
    put_process_scan(put_object(report, "process_scan"), facts->ending);
    scorecard_report(facts->state_folder, facts->model, report);
    struct capability capabilities[CAPABILITIES];
    capabilities_probe(capabilities);
    capabilities_write(capabilities, put_object(report, "platform_capability_matrix"));
    put_null(report, "ledger");
    return report;
}

void report_put_mark(struct node report, int64_t seq, const char *hash)
{
    struct node mark = put_object(report, "ledger");
    put_int(mark, "seq", seq);
    put_text(mark, "hash", hash);
}
