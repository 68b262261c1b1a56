#include "session/ending.h"

#include <unistd.h>

#include "os/machine.h"
#include "os/wiping_heap.h"

enum { EXIT_MS = 10000, CLEAR_MS = 120000, ARRIVAL_US = 100000 };

const char *const marker_kind_names[] = { "prompt_text", "answer_text", "token_ids",
                                          "document_text" };

void company_count(struct company *company, int change)
{
    company->departures += change < 0;
    company->present += change;
}

struct scan company_scan(const struct company *company, const struct markers *markers)
{
    return company ? scan_self_among_threads(markers) : scan_self(markers);
}

static void observe(const struct worker *worker, struct ending *out)
{
    SCOPED(free_scoped) char *status = text_format("/proc/%d/status", worker->pid);
    int64_t resident = worker->ended ? -1 : machine_number(status, "VmRSS:");
    out->resident_bytes = resident < 0 ? -1 : resident * 1024;
    out->peak_resident_bytes = resident < 0 ? -1 : machine_number(status, "VmHWM:") * 1024;
    out->seccomp_mode = resident < 0 ? -1 : machine_number(status, "Seccomp:");
}

static void clear_gpu(struct worker *worker, struct ending *out)
{
    SCOPED(node_free) struct node request = message_new("clear");
    SCOPED(json_free) yyjson_doc *reply = NULL;
    out->gpu.cleared = worker_call(worker, request, CLEAR_MS, &reply, &(struct err){ 0 });
    yyjson_val *device = yyjson_obj_get(yyjson_doc_get_root(reply), "device");
    out->gpu.buffers = json_int(device, "buffers");
    out->gpu.buffers_that_held_data = json_int(device, "buffers_that_held_data");
    out->gpu.bytes_cleared = json_int(device, "bytes_cleared");
    out->gpu.bytes_read_back_zero = json_int(device, "bytes_read_back_zero");
}

/* The engine says where its buffers are; how much of each was in use is counted from here. */
static void count_buffers(const struct worker *worker, yyjson_doc *scanned, struct ending *out)
{
    size_t i, n;
    yyjson_val *buffer, *buffers = yyjson_obj_get(yyjson_doc_get_root(scanned), "buffers");
    yyjson_arr_foreach (buffers, i, n, buffer) {
        uintptr_t start = (uintptr_t)json_int(buffer, "start");
        struct page_walk walk = { 0 };
        pages_walk_range(&worker->guard.space, start, start + (uintptr_t)json_int(buffer, "size"),
                         &walk);
        bool kv = slice_equal(json_slice(buffer, "kind"), slice_of("kv"));
        *(kv ? &out->kv_bytes : &out->compute_bytes) += walk.bytes;
    }
}

void ending_wipe_engine(struct engine *engine, const struct markers *markers,
                        const struct company *company, struct ending *out)
{
    struct worker *worker = &engine->worker;
    SCOPED(json_free) yyjson_doc *scanned = NULL;
    *out = (struct ending){ .started = worker->guard.keepers[0] != 0,
                            .loaded = engine->description != NULL,
                            .pid = worker->pid,
                            .swap = worker->guard.swap,
                            .gpu.used = yyjson_is_str(engine_fact(engine, "gpu")),
                            .controller_live = company_scan(company, markers) };
    observe(worker, out);
    bool answers = engine_is_idle(engine) &&
                   evidence_before(worker, markers, &out->engine, &scanned, &(struct err){ 0 });
    if (answers && out->gpu.used)
        clear_gpu(worker, out);
    if (out->gpu.used)
        vram_before(worker->pid, &out->vram);
    count_buffers(worker, scanned, out);
    evidence_after(worker, answers ? EXIT_MS : 0, markers, &out->engine);
    out->status = worker->status;
    out->keeper_bytes = worker->bytes_wiped;
    out->released = out->started && worker_dismiss_keepers(worker);
    vram_after(&out->vram); /* Until now the keepers held the engine's mappings of the device. */
}

/* As after `export Q=...; echo "$Q" | tacet run`. The copy that the shell has is out of reach. */
static bool find_in_environment(const struct marker *marker, bool wipe)
{
    bool found = false;
    for (char **entry = environ; *entry; entry++) {
        char *value = strchrnul(*entry, '=');
        struct slice text = slice_of(value);
        if (!marker_is_in(marker, text))
            continue;
        if (wipe)
            explicit_bzero(value + 1, text.n - 1);
        found = true;
    }
    return found;
}

/* Says whether text was found that nobody else can have brought. */
static bool scan_after(const struct markers *markers, const struct company *company,
                       struct ending *out)
{
    int64_t departures = company ? company->departures : 0;
    out->controller_after = company_scan(company, markers);
    out->had_company = company && (company->present > 1 || company->departures != departures);
    return scan_total(&out->controller_after) && !out->had_company;
}

void ending_check_controller(struct markers *markers, const struct company *company,
                             struct ending *out)
{
    for (size_t i = 0; i < markers->count; i++) {
        struct marker *marker = &markers->list[i];
        out->marked[i] = marker->n > 0;
        bool is_there = find_in_environment(marker, !company);
        out->in_environment |= is_there;
        /* A server goes on needing its variables, and had them before any request came. */
        if (is_there && company)
            sodium_memzero(marker, sizeof *marker);
    }
    scrub_registers();
    scrub_stack();
    /* A request is read a moment before it is counted. */
    if (scan_after(markers, company, out) && company) {
        usleep(ARRIVAL_US);
        scan_after(markers, company, out);
    }
    out->controller_bytes_wiped = wiping_heap_bytes();
    sodium_memzero(markers, sizeof *markers);
    scrub_stack();
}
