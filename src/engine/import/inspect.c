#include <llama.h>

#include "engine/library.h"
#include "engine/model_file.h"
#include "engine/roles.h"

/* The type that holds the most bytes. */
static const char *main_type(const struct gguf_context *header)
{
    uint64_t bytes[GGML_TYPE_COUNT] = { 0 };
    enum ggml_type most = GGML_TYPE_F32;
    for (int64_t i = 0; i < gguf_get_n_tensors(header); i++) {
        enum ggml_type type = gguf_get_tensor_type(header, i);
        bytes[type] += gguf_get_tensor_size(header, i);
        most = bytes[type] > bytes[most] ? type : most;
    }
    return ggml_type_name(most);
}

/* The library checks the settings, the vocabulary and each tensor's shape, and reads no weights. */
static bool check_loads(const char *path, struct err *e)
{
    struct llama_model_params params = llama_model_default_params();
    params.no_alloc = true;
    params.use_mmap = params.use_extra_bufts = false;
    params.n_gpu_layers = 0;
    return llama_model_load_from_file(path, params) ||
           fail_setup(e, "llama.cpp cannot load %s: %s", path, library_take_error());
}

bool role_inspect(struct channel *channel, yyjson_val *plan, struct err *e)
{
    const char *path = json_text(plan, "path");
    SCOPED(node_free) struct node facts = message_new("facts");
    struct gguf_context *header = NULL;
    TRY(library_start(&(struct library_plan){ .model = path }, e));
    if (path) {
        TRY(model_file_check(path, &header, e) && check_loads(path, e));
        const char *architecture = model_file_text(header, "general.architecture");
        put_text(facts, "architecture", architecture);
        put_text(facts, "quantization", main_type(header));
        put_int(facts, "size_bytes", (int64_t)model_file_size(path));
        put_int(facts, "context_length", model_file_number(header, "context_length"));
        put_bool(facts, "embedder",
                 model_file_number(header, "pooling_type") || strstr(architecture, "bert"));
    }
    return channel_send(channel, facts, e);
}
