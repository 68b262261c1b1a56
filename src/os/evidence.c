#include "os/evidence.h"

enum { SCAN_MS = 120000 };

void evidence_scan_here(yyjson_val *request, struct node reply)
{
    /* In hexadecimal, the request is not itself a copy for the search to find. */
    struct markers markers = { 0 };
    yyjson_val *hex;
    while (markers.count < MARKERS_MOST &&
           (hex = yyjson_arr_get(yyjson_obj_get(request, "markers"), markers.count))) {
        struct marker *marker = &markers.list[markers.count++];
        sodium_hex2bin(marker->bytes, sizeof marker->bytes, yyjson_get_str(hex),
                       yyjson_get_len(hex), NULL, &marker->n, NULL);
    }
    struct scan scan = scan_self(&markers);
    put_bool(reply, "complete", scan.complete);
    put_int(reply, "bytes", (int64_t)scan.bytes);
    put_int(reply, "regions", (int64_t)scan.regions);
    put_int(reply, "regions_skipped", (int64_t)scan.regions_skipped);
    struct node found = put_array(reply, "found");
    for (size_t i = 0; i < markers.count; i++) {
        struct node entry = put_object(found, NULL);
        put_int(entry, "matches", (int64_t)scan.matches[i]);
        put_int(entry, "at", (int64_t)scan.found_at[i]);
    }
    sodium_memzero(&markers, sizeof markers);
}

bool evidence_before(struct worker *w, const struct markers *markers, struct evidence *out,
                     yyjson_doc **reply, struct err *e)
{
    SCOPED(node_free) struct node request = message_new("scan");
    struct node list = put_array(request, "markers");
    for (const struct marker *m = markers->list; m < markers->list + markers->count; m++) {
        char hex[2 * MARKER_MOST + 1];
        put_text(list, NULL, sodium_bin2hex(hex, sizeof hex, m->bytes, m->n));
        sodium_memzero(hex, sizeof hex);
    }
    TRY(worker_call(w, request, SCAN_MS, reply, e));

    yyjson_val *root = yyjson_doc_get_root(*reply);
    out->live = (struct scan){ .complete = json_bool(root, "complete"),
                               .bytes = (uint64_t)json_int(root, "bytes"),
                               .regions = (uint64_t)json_int(root, "regions"),
                               .regions_skipped = (uint64_t)json_int(root, "regions_skipped") };
    for (size_t i = 0; i < markers->count; i++) {
        yyjson_val *entry = yyjson_arr_get(yyjson_obj_get(root, "found"), i);
        if (!scan_confirm(&w->guard.space, &markers->list[i], (uintptr_t)json_int(entry, "at")))
            continue;
        out->live.matches[i] = (uint64_t)json_int(entry, "matches");
        out->control_holds = true;
    }
    return true;
}

void evidence_after(struct worker *w, int grace_ms, const struct markers *markers,
                    struct evidence *out)
{
    struct address_space space;
    worker_stop(w, grace_ms);
    /* If the keeper whose list is being read dies meanwhile, the other's serves. */
    for (int i = 0; i < KEEPERS && !out->wiped.complete && worker_memory(w, &space); i++)
        out->wiped = scan_other(&space, markers);
}

bool evidence_reads_zero(const struct evidence *evidence)
{
    return evidence->wiped.complete && !evidence->wiped.bytes_not_zero;
}

void wipes_count(struct wipes *wipes, const struct worker *stopped, const struct evidence *evidence)
{
    wipes_add(wipes, (struct wipes){ 1, evidence_reads_zero(evidence), !evidence->control_holds,
                                     (int64_t)stopped->bytes_wiped });
}

void wipes_add(struct wipes *wipes, struct wipes more)
{
    wipes->workers += more.workers;
    wipes->workers_read_back_zero += more.workers_read_back_zero;
    wipes->workers_without_control += more.workers_without_control;
    wipes->bytes_wiped += more.bytes_wiped;
}

void wipes_write(const struct wipes *wipes, struct node out)
{
    put_int(out, "workers", wipes->workers);
    put_int(out, "workers_read_back_zero", wipes->workers_read_back_zero);
    put_int(out, "workers_without_control", wipes->workers_without_control);
    put_int(out, "bytes_wiped", wipes->bytes_wiped);
}
