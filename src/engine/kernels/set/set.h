/* The kernels of one instruction set. */
#pragma once

#include "simd.h"

#define product_kernel IN_SET(product_kernel)
#define attention_kernel IN_SET(attention_kernel)
#define arithmetic_kernel IN_SET(arithmetic_kernel)
#define activation_kernel IN_SET(activation_kernel)
#define norm_kernel IN_SET(norm_kernel)
#define rope_kernel IN_SET(rope_kernel)
#define set_rows_kernel IN_SET(set_rows_kernel)
#define to_half_kernel IN_SET(to_half_kernel)
#define weighted_rms_norm IN_SET(weighted_rms_norm)

extern const struct kernel product_kernel, attention_kernel, arithmetic_kernel, activation_kernel,
    norm_kernel, rope_kernel, set_rows_kernel, to_half_kernel;

bool weighted_rms_norm(const struct thread *thread, const struct ggml_tensor *norm,
                       const struct ggml_tensor *product);
