/* Chooses a set of kernels, and offers it the nodes. ggml calls the three functions at the end of
 * this file through the dynamic linker, which finds the executable's definitions first. */
#include "kernels.h"

#include "node.h"

#include <cpuid.h>
#include <dlfcn.h>
#include <stdatomic.h>

/* struct thread and these three signatures are private to ggml, and may change with any version. */
static const char tested_version[] = "0.12.0";

bool ggml_cpu_extra_work_size(int threads, const struct ggml_tensor *node, size_t *size);
bool ggml_cpu_extra_compute_forward(const struct thread *thread, struct ggml_tensor *node);
void ggml_compute_forward_rms_norm_mul_fused(const struct thread *thread, struct ggml_tensor *norm,
                                             struct ggml_tensor *product);

static struct {
    __typeof__(&ggml_cpu_extra_work_size) work_size;
    __typeof__(&ggml_cpu_extra_compute_forward) compute;
    __typeof__(&ggml_compute_forward_rms_norm_mul_fused) weighted_norm;
} library;

static const struct kernel_set *selected;

/* On a cache line of its own, because one thread writes it while all read the variables above. */
static struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t count;
} taken;

__attribute__((constructor)) static void find_library(void)
{
    *(void **)&library.work_size = dlsym(RTLD_NEXT, "ggml_cpu_extra_work_size");
    *(void **)&library.compute = dlsym(RTLD_NEXT, "ggml_cpu_extra_compute_forward");
    *(void **)&library.weighted_norm = dlsym(RTLD_NEXT, "ggml_compute_forward_rms_norm_mul_fused");
}

static bool has_avx2(void)
{
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool has_avx512(void)
{
#ifdef EMULATED_AVX512
    return has_avx2();
#endif
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vnni");
}

const char *kernels_select(const char *wanted)
{
    bool tested = strcmp(ggml_version(), tested_version) == 0;
    const struct {
        const char *name;
        const struct kernel_set *set;
        bool runs;
    } choices[] = {
        { "avx512", &avx512_kernels, tested && has_avx512() },
        { "avx2", &avx2_kernels, tested && has_avx2() },
        { "library", NULL, true },
    };
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        if (choices[i].runs &&
            (strcmp(wanted, "auto") == 0 || strcmp(wanted, choices[i].name) == 0)) {
            selected = choices[i].set;
            return choices[i].name;
        }
    }
    return NULL;
}

uint64_t kernels_nodes_taken(void)
{
    return atomic_load_explicit(&taken.count, memory_order_relaxed);
}

/* A plain load and store: a locked add would wait for the node's writes to reach the cache. */
static void count_taken(const struct thread *thread)
{
    if (thread->index == 0)
        atomic_store_explicit(&taken.count, kernels_nodes_taken() + 1, memory_order_relaxed);
}

static const struct kernel *kernel_for(const struct ggml_tensor *node)
{
    const struct kernel *kernel = selected ? selected->by_op[node->op] : NULL;
    /* Weights with extra data were repacked by ggml into a layout of its own. */
    return kernel && !node->src[0]->extra && !ggml_is_empty(node) && kernel->takes(node) ? kernel
                                                                                         : NULL;
}

bool ggml_cpu_extra_work_size(int threads, const struct ggml_tensor *node, size_t *size)
{
    const struct kernel *kernel = kernel_for(node);
    if (!kernel)
        return library.work_size(threads, node, size);
    *size = kernel->scratch_size ? kernel->scratch_size(node, threads) : 0;
    return true;
}

bool ggml_cpu_extra_compute_forward(const struct thread *thread, struct ggml_tensor *node)
{
    const struct kernel *kernel = kernel_for(node);
    if (!kernel)
        return library.compute(thread, node);
    kernel->run(thread, node);
    count_taken(thread);
    return true;
}

void ggml_compute_forward_rms_norm_mul_fused(const struct thread *thread, struct ggml_tensor *norm,
                                             struct ggml_tensor *product)
{
    if (selected && selected->weighted_norm(thread, norm, product))
        count_taken(thread);
    else
        library.weighted_norm(thread, norm, product);
}
