#include "engine/loader.h"

#include "base/text.h"
#include "engine/buffers.h"
#include "engine/library.h"
#include "engine/model_file.h"

#if __has_include("engine/kernels/kernels.h") /* That folder can be deleted. */
#include "engine/kernels/kernels.h"
#else
#define kernels_select(wanted) "library"
#endif

/* A window costs ordinary memory only as it fills, but takes GPU memory at once. */
enum { LONGEST_WINDOW = 32768, LONGEST_GPU_WINDOW = 8192, SHORTEST_WINDOW = 1024 };
enum { ENGINE_OVERHEAD = 64 << 20, GPU_RESERVE = 1 << 30 };

const struct field load_plan_fields[] = {
    { FIELD(struct load_plan, type, FIELD_TEXT) },
    { FIELD(struct load_plan, model, FIELD_TEXT), .required = true },
    { FIELD(struct load_plan, available_memory, FIELD_INT), .max = INT64_MAX, .required = true },
    { FIELD(struct load_plan, gpu, FIELD_BOOL) },
    { FIELD(struct load_plan, settings, FIELD_GROUP), .group = settings_fields },
    { 0 },
};

static void header_free(struct gguf_context **header)
{
    gguf_free(*header);
}

static ggml_backend_dev_t first_gpu(void)
{
    ggml_backend_dev_t gpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU);
    return gpu ? gpu : ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU);
}

static bool place_layers(const struct load_plan *plan, struct loaded *out, struct err *e)
{
    SCOPED(header_free) struct gguf_context *header = NULL;
    TRY(model_file_check(plan->model, &header, e));
    uint64_t layers = model_file_number(header, "block_count") + 1ULL; /* and the output */
    uint64_t wanted = (uint64_t)plan->settings.gpu_layers;
    if (plan->settings.gpu_layers == SETTING_AUTO) {
        size_t free_bytes = 0, total_bytes = 0;
        ggml_backend_dev_memory(out->gpu, &free_bytes, &total_bytes);
        /* A quarter more than the weights, for each layer's KV cache. */
        uint64_t per_layer = out->host_weights * 5 / 4 / layers + 1;
        wanted = free_bytes > GPU_RESERVE ? (free_bytes - GPU_RESERVE) / per_layer : 0;
    }
    out->gpu_layers = (int32_t)(wanted < layers ? wanted : layers);
    out->gpu = out->gpu_layers ? out->gpu : NULL;
    if (out->gpu && ggml_backend_dev_type(out->gpu) == GGML_BACKEND_DEVICE_TYPE_GPU)
        out->host_weights -= out->host_weights / layers * (uint64_t)out->gpu_layers;
    return true;
}

/* The OOM killer ends a process together with its keepers, so memory must not run out. */
static bool check_fit(const struct load_plan *plan, uint64_t bytes, const char *advice,
                      struct err *e)
{
    return bytes + ENGINE_OVERHEAD <= (uint64_t)plan->available_memory ||
           fail_setup(e, "the model needs %s of memory and %s is available: %s",
                      size_text(bytes + ENGINE_OVERHEAD).text,
                      size_text((uint64_t)plan->available_memory).text, advice);
}

bool loader_open(const struct load_plan *plan, struct loaded *out, struct err *e)
{
    TRY(library_start(&(struct library_plan){ .model = plan->model,
                                              .gpu = plan->gpu,
                                              .gpu_device = plan->settings.gpu_device },
                      e));
    const char *wanted = kernel_names[plan->settings.kernels];
    *out = (struct loaded){ .kernels = kernels_select(wanted),
                            .gpu = plan->gpu ? first_gpu() : NULL,
                            .host_weights = model_file_size(plan->model) };
    if (!out->kernels)
        return fail_setup(e, "the %s kernels cannot run with this processor and llama.cpp", wanted);
    if (!out->gpu && plan->gpu && plan->settings.gpu_device >= 0)
        return fail_setup(e, "llama.cpp finds no GPU number %d", (int)plan->settings.gpu_device);
    TRY(model_file_check_kind(plan->model, e));
    TRY(!out->gpu || place_layers(plan, out, e));
    TRY(check_fit(plan, out->host_weights, "choose a smaller one", e));

    static ggml_backend_dev_t no_devices[] = { NULL };
    struct llama_model_params params = llama_model_default_params();
    params.devices = out->gpu ? NULL : no_devices;
    params.n_gpu_layers = out->gpu_layers;
    params.use_extra_bufts = false; /* The kernels read the mapped file as it is. */
    params.use_direct_io = false;
    SCOPED(buf_free) struct buf parts = model_file_parts(plan->model);
    out->model = llama_model_load_from_file(buf_text(&parts), params);
    if (!out->model) {
        SCOPED(free_scoped) char *reason = text_format("%s", library_take_error());
        SCOPED(header_free) struct gguf_context *header = NULL;
        TRY(model_file_check(plan->model, &header, e));
        return fail_setup(e, "llama.cpp cannot load %s: %s", plan->model, reason);
    }
    out->vocab = llama_model_get_vocab(out->model);
    return true;
}

static bool try_context(const struct load_plan *plan, struct llama_context_params params,
                        struct loaded *loaded, struct err *e)
{
    SCOPED(free_scoped)
    char *advice = text_format("its window is %u tokens; try a smaller --ctx%s", params.n_ctx,
                               loaded->gpu ? " or fewer --gpu-layers" : "");
    llama_free(loaded->context);
    loaded->context = llama_init_from_model(loaded->model, params);
    if (!loaded->context)
        return fail_setup(e, "llama.cpp cannot run the model (%s): %s", library_take_error(),
                          advice);
    loaded->window = params.n_ctx; /* The library rounds it up. */
    return check_fit(plan, loaded->host_weights + buffers_host_bytes(), advice, e);
}

bool loader_make_context(const struct load_plan *plan, struct llama_context_params params,
                         struct loaded *loaded, struct err *e)
{
    uint32_t longest = loaded->gpu ? LONGEST_GPU_WINDOW : LONGEST_WINDOW;
    uint32_t trained = (uint32_t)llama_model_n_ctx_train(loaded->model);
    params.n_threads = params.n_threads_batch = (int32_t)plan->settings.threads;
    params.flash_attn_type =
        loaded->gpu ? LLAMA_FLASH_ATTN_TYPE_AUTO : LLAMA_FLASH_ATTN_TYPE_ENABLED;
    params.n_ctx = plan->settings.ctx             ? (uint32_t)plan->settings.ctx
                   : trained && trained < longest ? trained
                                                  : longest;
    while (!try_context(plan, params, loaded, e)) {
        params.n_ctx /= 2;
        TRY(!plan->settings.ctx && params.n_ctx >= SHORTEST_WINDOW);
    }
    return true;
}

void loader_describe(const struct loaded *loaded, struct node out)
{
    put_int(out, "window", loaded->window);
    put_int(out, "parameters", (int64_t)llama_model_n_params(loaded->model));
    put_int(out, "threads", llama_n_threads(loaded->context));
    put_text(out, "kernels", loaded->kernels);
    put_format(out, "library", "ggml %s (%s)", ggml_version(), ggml_commit());
    put_int(out, "gpu_layers", loaded->gpu_layers);
    put_text(out, "gpu", loaded->gpu ? ggml_backend_dev_description(loaded->gpu) : NULL);
    put_text(out, "backend",
             loaded->gpu ? ggml_backend_reg_name(ggml_backend_dev_backend_reg(loaded->gpu))
                         : "CPU");
}
