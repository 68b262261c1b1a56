/* What a kernel is, and what it knows of ggml. */
#pragma once

#include <ggml.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The start of ggml's private ggml_compute_params: one thread's view of a running graph. */
struct thread {
    int index, count;
    size_t scratch_size;
    void *scratch;
    struct ggml_threadpool *pool;
};

/* Exported by ggml's CPU back end, but declared in a private header. */
void ggml_barrier(struct ggml_threadpool *pool);

struct kernel {
    /* Depends on the node's types, shapes and options alone, so every thread agrees. */
    bool (*takes)(const struct ggml_tensor *node);
    /* The bytes that run() uses of the scratch buffer, which all threads share. NULL for none. */
    size_t (*scratch_size)(const struct ggml_tensor *node, int threads);
    /* Called on every thread. ggml puts a barrier after it. */
    void (*run)(const struct thread *thread, const struct ggml_tensor *node);
};

struct kernel_set {
    const struct kernel *by_op[GGML_OP_COUNT];
    /* ggml runs RMS_NORM and the MUL after it as one step. Returns false to leave it to ggml. */
    bool (*weighted_norm)(const struct thread *thread, const struct ggml_tensor *norm,
                          const struct ggml_tensor *product);
};

extern const struct kernel_set avx2_kernels, avx512_kernels;

/* How many nodes the kernels have computed so far. */
uint64_t kernels_nodes_taken(void);

enum { CACHE_LINE = 64 };

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

struct span {
    int64_t begin, end;
};

/* Cuts [0, total) into nearly equal parts, and returns one of them. */
static inline struct span span_part(int64_t total, int64_t part, int64_t parts)
{
    return (struct span){ total * part / parts, total * (part + 1) / parts };
}

static inline float node_option(const struct ggml_tensor *node, int index)
{
    float value = 0;
    memcpy(&value, &node->op_params[index], sizeof value);
    return value;
}

static inline void *tensor_row(const struct ggml_tensor *t, int64_t i1, int64_t i2, int64_t i3)
{
    return (char *)t->data + (size_t)i1 * t->nb[1] + (size_t)i2 * t->nb[2] + (size_t)i3 * t->nb[3];
}

/* The row at this place in the order of dimensions 1, 2 and 3. */
static inline void *tensor_nth_row(const struct ggml_tensor *t, int64_t n)
{
    if (n < t->ne[1])
        return tensor_row(t, n, 0, 0);
    int64_t plane = n / t->ne[1];
    return tensor_row(t, n % t->ne[1], plane % t->ne[2], plane / t->ne[2]);
}

static inline bool has_float_rows(const struct ggml_tensor *t)
{
    return t->type == GGML_TYPE_F32 && t->nb[0] == sizeof(float);
}

static inline bool has_half_rows(const struct ggml_tensor *t)
{
    return t->type == GGML_TYPE_F16 && t->nb[0] == sizeof(ggml_fp16_t);
}

/* Hands out aligned pieces of the scratch buffer. One without memory only adds up their sizes, so
 * that a kernel states its layout once, for both scratch_size() and run(). */
struct arena {
    char *memory;
    size_t used;
};

static inline struct arena arena_of(const struct thread *thread)
{
    return (struct arena){ thread->scratch, -(uintptr_t)thread->scratch % CACHE_LINE };
}

static inline struct arena arena_for_measuring(void)
{
    return (struct arena){ NULL, CACHE_LINE };
}

static inline void *arena_take(struct arena *arena, int64_t count, size_t size)
{
    void *piece = (void *)((uintptr_t)arena->memory + arena->used);
    arena->used += ((size_t)count * size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return piece;
}
