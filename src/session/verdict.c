#include "session/verdict.h"

#include "os/machine.h"

const char *const verdict_names[] = { "verified", "partial", "failed" };

enum verdict verdict_of(const struct ending *ending, struct node reasons)
{
    const struct evidence *engine = &ending->engine;
    const struct guard *guard = guard_current();
    SCOPED(free_scoped)
    char *swap = text_format("content could have been swapped to disk in clear: %s", swap_fix);
    bool had_content = false, remains = scan_total(&ending->controller_after) > 0;
    for (size_t i = 0; i < MARKERS_MOST; i++)
        had_content |= ending->marked[i];
    const struct {
        bool applies;
        enum verdict verdict;
        const char *reason;
    } rules[] = {
        { engine->wiped.bytes_not_zero > 0, VERDICT_FAILED,
          "the engine's memory did not read back as zero" },
        { ending->started && !engine->wiped.complete, VERDICT_FAILED,
          "the engine's memory could not be read back, as when both its keepers are killed" },
        { remains && !ending->had_company, VERDICT_FAILED,
          "content was still in the controller's memory" },
        { remains && ending->had_company, VERDICT_PARTIAL,
          "the same text was still in the server's memory, where another open chat or request may "
          "hold it" },
        { ending->gpu.bytes_read_back_zero != ending->gpu.bytes_cleared, VERDICT_FAILED,
          "GPU memory did not read back as zero" },
        { ending->gpu.used && !ending->gpu.cleared, VERDICT_PARTIAL,
          "the engine ended before it could clear its GPU memory" },
        { ending->gpu.cleared && had_content && !ending->gpu.buffers_that_held_data,
          VERDICT_PARTIAL,
          "no GPU buffer was seen to hold data, so reading them back proves little" },
        { ending->helpers.workers_read_back_zero != ending->helpers.workers, VERDICT_FAILED,
          "the memory of a worker that held documents did not read back as zero" },
        { ending->helpers.workers_without_control > 0, VERDICT_PARTIAL,
          "nothing was found in a live worker that held documents, so its scan is inconclusive" },
        { !had_content && !ending->is_errand, VERDICT_PARTIAL,
          "no prompt reached the model, so the scan had nothing to find" },
        { had_content && !ending->is_errand && !engine->control_holds, VERDICT_PARTIAL,
          "the content was not found in the live engine first, so the scan is inconclusive" },
        { ending->is_outside, VERDICT_PARTIAL,
          "the model ran on an outside server, which tacet cannot wipe" },
        { !ending->controller_after.complete, VERDICT_PARTIAL,
          "the controller's memory could not all be scanned" },
        { !guard_keepers_alive(), VERDICT_PARTIAL, "both of the controller's keepers were killed" },
        { guard->swap == SWAP_EXPOSED || (ending->started && ending->swap == SWAP_EXPOSED),
          VERDICT_PARTIAL, swap },
    };
    enum verdict worst = VERDICT_VERIFIED;
    for (size_t i = 0; i < COUNT(rules); i++) {
        if (!rules[i].applies)
            continue;
        put_text(reasons, NULL, rules[i].reason);
        worst = rules[i].verdict > worst ? rules[i].verdict : worst;
    }
    return worst;
}

void verdict_add_risks(const struct ending *ending, bool in_arguments, struct buf *out)
{
    const struct {
        bool applies;
        const char *risk;
    } risks[] = {
        { true, "Copies in your terminal, pipe or browser are beyond reach." },
        { in_arguments,
          "Text given as an argument was visible to ps and may be in your shell history." },
        { ending->in_environment,
          "The text was also in an environment variable, which the parent process keeps." },
        { ending->is_task, "The memory and files of recipes are freed, but not wiped." },
        { guard_is_traced(), "A debugger or tracer was attached." },
        { ending->gpu.used, "The GPU driver's own staging and scratch memory is not measured." },
        { !machine_clears_freed_pages(), "Without init_on_free=1 the kernel does not clear pipe, "
                                         "terminal and socket buffers or pages "
                                         "that it moves, nor memory after the OOM killer or a kill "
                                         "of all tacet's processes at once." },
    };
    for (size_t i = 0; i < COUNT(risks); i++)
        if (risks[i].applies)
            buf_printf(out, "%s%s", out->n ? " " : "", risks[i].risk);
}

bool verdict_stands(yyjson_val *report, struct err *e)
{
    return !slice_equal(json_slice(report, "verdict"), slice_of(verdict_names[VERDICT_FAILED])) ||
           fail(e, "the wipe failed: %s",
                yyjson_get_str(yyjson_ptr_get(report, "/verdict_reasons/0")));
}
