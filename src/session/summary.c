#include "session/summary.h"

#include <inttypes.h>

#include "base/text.h"

static const char *text_at(yyjson_val *report, const char *pointer)
{
    const char *text = yyjson_get_str(yyjson_ptr_get(report, pointer));
    return text ? text : "";
}

static int64_t number_at(yyjson_val *report, const char *pointer)
{
    return yyjson_get_sint(yyjson_ptr_get(report, pointer));
}

void summary_add_verdict(yyjson_val *report, struct buf *out)
{
    int64_t zero = number_at(report, "/llama_runtime/wiped/engine_bytes_read_back_zero") +
                   number_at(report, "/llama_runtime/wiped/gpu/bytes_read_back_zero") +
                   number_at(report, "/retrieval/helpers/bytes_wiped") +
                   number_at(report, "/helpers/bytes_wiped");
    buf_printf(out, "%s: ", text_at(report, "/verdict"));
    size_t i, n;
    yyjson_val *reason;
    yyjson_arr_foreach (yyjson_obj_get(report, "verdict_reasons"), i, n, reason)
        buf_printf(out, "%s; ", yyjson_get_str(reason));
    buf_printf(out, "%s wiped and read back; ", size_text((uint64_t)zero).text);
    if (json_text(report, "corpus_id"))
        buf_add_text(out, "no content stored in clear");
    else if (json_bool(report, "history_stored") &&
             yyjson_is_true(yyjson_ptr_get(report, "/cleanup/successful")))
        buf_add_text(out, "the stored transcript was destroyed");
    else if (json_bool(report, "history_stored"))
        buf_printf(out, "kept encrypted as %s %.8s",
                   json_text(report, "task_id") ? "task" : "session",
                   text_at(report, "/session_id"));
    else
        buf_add_text(out, "no content stored");
}

static double per_second(int64_t tokens, int64_t us)
{
    return tokens > 0 && us > 0 ? (double)tokens * 1e6 / (double)us : 0;
}

static void add_usage(yyjson_val *report, struct buf *out)
{
    yyjson_val *usage = yyjson_ptr_get(report, "/session_profile/usage");
    int64_t read = json_int(usage, "input_tokens") - json_int(usage, "cached_tokens");
    int64_t written = json_int(usage, "output_tokens");
    buf_printf(out, "Model     %s, %s kernels, %" PRId64 " layers on a GPU\n",
               text_at(report, "/model_id"), text_at(report, "/llama_runtime/kernels"),
               number_at(report, "/gpu_layers"));
    buf_printf(out,
               "Tokens    %" PRId64 " read (%.0f a second), %" PRId64 " written (%.1f a second)\n",
               read, per_second(read, json_int(usage, "prompt_us")), written,
               per_second(written - 1, json_int(usage, "generation_us")));
}

static void add_state(yyjson_val *report, struct buf *out)
{
    buf_add_text(out, "Verdict   ");
    summary_add_verdict(report, out);
    const char *note = text_at(report, "/lifecycle/state_note");
    buf_printf(out, "\nState     %s (%s)%s%s\n", text_at(report, "/lifecycle/state"),
               text_at(report, "/lifecycle/retention_policy"), *note ? ": " : "", note);
}

static void add_what_remains(yyjson_val *report, struct buf *out)
{
    if (*text_at(report, "/lifecycle/retention_deadline"))
        buf_printf(out, "Deadline  %s\n", text_at(report, "/lifecycle/retention_deadline"));
    if (yyjson_obj_get(report, "erasure"))
        buf_printf(out, "Erasure   %s What it cannot reach: %s\n",
                   text_at(report, "/erasure/method"), text_at(report, "/erasure/remains"));
    if (number_at(report, "/ledger/seq"))
        buf_printf(out, "Ledger    record %" PRId64 "\n", number_at(report, "/ledger/seq"));
    buf_printf(out, "Risk      %s\n", text_at(report, "/residual_risk"));
}

void summary_add(yyjson_val *report, struct buf *out)
{
    size_t i, n;
    yyjson_val *item;
    buf_printf(out, "Session   %s, %s mode, started %s\n", text_at(report, "/session_id"),
               text_at(report, "/security_mode"), text_at(report, "/started_at"));
    add_usage(report, out);
    add_state(report, out);
    yyjson_arr_foreach (yyjson_ptr_get(report, "/cleanup/sanitization_operations"), i, n, item)
        buf_printf(out, "%-9s %s: %s\n", i ? "" : "Done", text_at(item, "/status"),
                   text_at(item, "/details"));
    yyjson_arr_foreach (yyjson_ptr_get(report, "/cleanup/artifacts_detected"), i, n, item)
        buf_printf(out, "%-9s %s\n", i ? "" : "Written", text_at(item, "/path"));
    add_what_remains(report, out);
}

void summary_add_corpus(yyjson_val *report, struct buf *out)
{
    size_t i, n;
    yyjson_val *warning;
    const char *embedder = json_text(report, "embedding_model");
    buf_printf(out, "Corpus    %s %s\n", text_at(report, "/corpus_id"), text_at(report, "/name"));
    buf_printf(out,
               "Files     %" PRId64 " read, of %" PRId64 "; %" PRId64 " PDF pages, %" PRId64
               " of them by OCR\n",
               json_int(report, "files_ingested"), json_int(report, "files_discovered"),
               json_int(report, "pdf_pages_seen"), json_int(report, "pdf_pages_ocrd"));
    buf_printf(out, "Index     %" PRId64 " chunks, %s, %s\n", json_int(report, "chunk_count"),
               size_text((uint64_t)json_int(report, "size_bytes")).text,
               embedder ? embedder : "words alone");
    yyjson_arr_foreach (yyjson_obj_get(report, "warnings"), i, n, warning)
        buf_printf(out, "%-9s %s\n", i ? "" : "Not read", yyjson_get_str(warning));
    add_state(report, out);
    add_what_remains(report, out);
}
