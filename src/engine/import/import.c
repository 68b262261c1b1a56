#include "engine/import/import.h"

#include <llama.h>

#include "base/stamp.h"
#include "engine/library.h"
#include "engine/roles.h"
#include "os/machine.h"

enum { REPORT_US = 50000 };

static const struct architecture {
    const char *class_name, *gguf_name;
    bool (*layout)(struct import *import, struct err *e);
} architectures[] = {
    { "LlamaForCausalLM", "llama", llama_layout },
    { "BertModel", "bert", bert_layout },
};

/* One with a single `type` is written in one pass. For a mixture, libllama picks each tensor's
 * type, and reads an exact copy to do so. */
#define MIXTURE GGML_TYPE_COUNT
static const struct quantization {
    const char *name;
    enum llama_ftype file_type;
    enum ggml_type type;
} quantizations[] = {
    { "F32", LLAMA_FTYPE_ALL_F32, GGML_TYPE_F32 },
    { "F16", LLAMA_FTYPE_MOSTLY_F16, GGML_TYPE_F16 },
    { "BF16", LLAMA_FTYPE_MOSTLY_BF16, GGML_TYPE_BF16 },
    { "Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0, GGML_TYPE_Q8_0 },
    { "Q6_K", LLAMA_FTYPE_MOSTLY_Q6_K, MIXTURE },
    { "Q5_K_M", LLAMA_FTYPE_MOSTLY_Q5_K_M, MIXTURE },
    { "Q5_K_S", LLAMA_FTYPE_MOSTLY_Q5_K_S, MIXTURE },
    { "Q5_0", LLAMA_FTYPE_MOSTLY_Q5_0, MIXTURE },
    { "Q4_K_M", LLAMA_FTYPE_MOSTLY_Q4_K_M, MIXTURE },
    { "Q4_K_S", LLAMA_FTYPE_MOSTLY_Q4_K_S, MIXTURE },
    { "Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0, MIXTURE },
};

static struct channel *controller;

static void report(const char *stage, uint64_t done, uint64_t total)
{
    static int64_t reported_at;
    if (monotonic_us() - reported_at < REPORT_US)
        return;
    SCOPED(node_free) struct node message = message_new(stage);
    put_int(message, "done", (int64_t)done);
    put_int(message, "total", (int64_t)total);
    reported_at = channel_send(controller, message, &(struct err){ 0 }) ? monotonic_us() : 0;
}

static void report_converting(uint64_t done, uint64_t total)
{
    report("converting", done, total);
}

/* The quantizer tells of its progress only in its log, as "[  12/ 290] name ...". */
static void on_quantizer_log(enum ggml_log_level level, const char *text, void *failure)
{
    unsigned done = 0, total = 0;
    if (level == GGML_LOG_LEVEL_ERROR)
        fail(failure, "llama.cpp cannot quantize the model: %.300s", text);
    else if (sscanf(text, "[%9u/%9u]", &done, &total) == 2)
        report("quantizing", done, total);
}

static bool quantize(const char *from, const char *to, enum llama_ftype file_type, struct err *e)
{
    llama_model_quantize_params params = llama_model_quantize_default_params();
    params.ftype = file_type;
    params.nthread = machine_cores();
    llama_log_set(on_quantizer_log, e);
    errno = 0;
    if (llama_model_quantize(from, to, &params) == 0)
        return true;
    return errno == ENOSPC || errno == EFBIG ? fail_errno(e, "cannot write %s", to) : false;
}

static bool find_quantization(const char *name, const struct quantization **out, struct err *e)
{
    SCOPED(buf_free) struct buf known = { 0 };
    for (*out = quantizations; *out < quantizations + COUNT(quantizations); ++*out) {
        if (strcmp((*out)->name, name) == 0)
            return true;
        buf_printf(&known, " %s", (*out)->name);
    }
    return fail_setup(e, "the import cannot make %.40s; choose one of:%s", name, buf_text(&known));
}

static bool lay_out(struct import *import, struct err *e)
{
    TRY(source_json(import, "config.json", &import->config, e));
    if (!import->config)
        return fail_setup(
            e, "there is no config.json, which a model in safetensors has beside its weights");
    const char *name = yyjson_get_str(yyjson_arr_get(setting(import->config, "architectures"), 0));
    for (size_t i = 0; name && i < COUNT(architectures); i++) {
        import->architecture = architectures[i].gguf_name;
        if (strcmp(name, architectures[i].class_name) == 0)
            return architectures[i].layout(import, e);
    }
    return refuse(e, "the architecture %.80s, only LlamaForCausalLM and BertModel",
                  name ? name : "that config.json leaves unnamed");
}

static bool start(yyjson_val *files, const char *folder, struct err *e)
{
    size_t i, n;
    yyjson_val *name, *path;
    SCOPED(free_scoped)
    struct grant *grants = must_have(calloc(yyjson_obj_size(files) + 1, sizeof *grants));
    yyjson_obj_foreach (files, i, n, name, path)
        grants[i] = (struct grant){ yyjson_get_str(path), ACCESS_READ };
    grants[n] = (struct grant){ folder, ACCESS_WRITE };
    return library_start(&(struct library_plan){ .grants = grants, .grant_count = n + 1 }, e);
}

static bool write_model(struct import *import, yyjson_val *plan,
                        const struct quantization *quantization, struct err *e)
{
    const char *output = json_text(plan, "output"), *exact = json_text(plan, "scratch");
    bool mixed = quantization->type == MIXTURE;
    gguf_set_val_str(import->out, "general.name", import->name);
    gguf_set_val_u32(import->out, "general.quantization_version", GGML_QNT_VERSION);
    if (!mixed)
        gguf_set_val_u32(import->out, "general.file_type", quantization->file_type);
    TRY(safetensors_locate(import, setting(plan, "weights"), e) &&
        weights_write(import, quantization->type, mixed ? exact : output, report_converting, e));
    return !mixed || quantize(exact, output, quantization->file_type, e);
}

bool role_import(struct channel *channel, yyjson_val *plan, struct err *e)
{
    const struct quantization *quantization = NULL;
    controller = channel;
    TRY(start(setting(plan, "files"), json_text(plan, "folder"), e));
    struct import import = { json_text(plan, "name"), setting(plan, "files"),
                             .out = gguf_init_empty() };
    TRY(find_quantization(json_text(plan, "quantization"), &quantization, e) &&
        lay_out(&import, e));
    TRY(!setting(plan, "weights") || write_model(&import, plan, quantization, e));
    SCOPED(node_free) struct node done = message_new("done");
    return channel_send(channel, done, e);
}
