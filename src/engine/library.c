#include "engine/library.h"

#include <dlfcn.h>
#include <libgen.h>
#include <llama.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "engine/model_file.h"
#include "os/machine.h"

/* clang-format off */
static const char *const processor_facts[] = {
    "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu",
#ifdef TACET_SANITIZED
    "/proc",
#endif
};
/* Where GPU drivers, and what they need to find their devices, are. */
static const char *const driver_paths[] = {
    "/usr/lib", "/usr/lib64", "/lib", "/lib64", "/usr/local/lib", "/opt/rocm", "/etc/ld.so.cache",
    "/usr/share/vulkan", "/etc/vulkan", "/usr/share/glvnd", "/usr/share/libdrm", "/usr/share/nvidia",
    "/usr/share/drirc.d", "/dev/dri", "/proc/driver/nvidia", "/proc/devices", "/proc/modules",
    "/proc/self", "/proc/sys/vm/mmap_min_addr", "/sys/bus/pci", "/sys/class/drm", "/sys/class/kfd",
    "/sys/dev/char", "/sys/devices", "/sys/module" };
/* clang-format on */

static char first_error[400], taken_error[sizeof first_error];

/* BLAS would take every batch of 32 tokens or more away from the kernels, which are faster. */
ggml_backend_reg_t ggml_backend_blas_reg(void)
{
    return NULL;
}

static void on_log(enum ggml_log_level level, const char *text, void *unused)
{
    (void)unused;
    const char *after_function = strstr(text, ": ");
    struct slice line = slice_trim(slice_of(after_function ? after_function + 2 : text));
    if (level == GGML_LOG_LEVEL_ERROR && !first_error[0])
        snprintf(first_error, sizeof first_error, "%.*s", (int)line.n, line.p);
}

const char *library_take_error(void)
{
    memcpy(taken_error, first_error, sizeof taken_error);
    first_error[0] = 0;
    return taken_error;
}

static void grant(struct buf *grants, const char *path, enum access access)
{
    buf_add(grants, (struct slice){ (const uint8_t *)&(struct grant){ path, access },
                                    sizeof(struct grant) });
}

static bool confine(const struct library_plan *plan, const char *library_folder, struct err *e)
{
    SCOPED(buf_free) struct buf grants = { 0 };
    SCOPED(buf_free)
    struct buf parts = plan->model ? model_file_parts(plan->model) : (struct buf){ 0 };
    SCOPED(globfree) glob_t gpus = plan->gpu ? machine_gpu_nodes() : (glob_t){ 0 };
    for (size_t at = 0; at < parts.n; at += strlen(buf_text(&parts) + at) + 1)
        grant(&grants, buf_text(&parts) + at, ACCESS_READ);
    for (size_t i = 0; i < plan->grant_count; i++)
        grant(&grants, plan->grants[i].path, plan->grants[i].access);
    for (size_t i = 0; i < COUNT(processor_facts); i++)
        grant(&grants, processor_facts[i], ACCESS_READ);
    for (size_t i = 0; plan->gpu && i < COUNT(driver_paths); i++)
        grant(&grants, driver_paths[i], ACCESS_READ);
    for (size_t i = 0; i < gpus.gl_pathc; i++)
        grant(&grants, gpus.gl_pathv[i], ACCESS_DEVICE);
    if (plan->gpu)
        grant(&grants, "/dev/null", ACCESS_DEVICE);
    grant(&grants, library_folder, ACCESS_READ);
    return confine_worker((const struct grant *)grants.p, grants.n / sizeof(struct grant), e);
}

/* The environment starts empty. These are the libraries' only switches for what they control. */
static void set_environment(const struct library_plan *plan)
{
    SCOPED(free_scoped) char *device = text_format("%d", (int)plan->gpu_device);
    if (!plan->gpu) {
        setenv("GGML_DISABLE_VULKAN", "1", 1);
        setenv("CUDA_VISIBLE_DEVICES", "", 1);
    } else if (plan->gpu_device >= 0) {
        setenv("GGML_VK_VISIBLE_DEVICES", device, 1);
        setenv("CUDA_VISIBLE_DEVICES", device, 1);
    }
    setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
    setenv("GGML_NO_BACKTRACE", "1", 1);
    setenv("KMP_AFFINITY", "disabled", 1);
}

bool library_start(const struct library_plan *plan, struct err *e)
{
    Dl_info library;
    if (!dladdr(dlsym(RTLD_NEXT, "llama_backend_init"), &library))
        return fail(e, "libllama is not a shared library");
    SCOPED(free_scoped) char *path = text_format("%s", library.dli_fname);
    const char *folder = dirname(path);
    TRY(confine(plan, folder, e));
    set_environment(plan);
    llama_log_set(on_log, NULL);
    if (!ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU))
        ggml_backend_load_all_from_path(folder);
    llama_backend_init();
    library_take_error();
    return true;
}
