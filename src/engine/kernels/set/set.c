#include "set.h"

const struct kernel_set IN_SET(kernels) = {
    .by_op = {
        [GGML_OP_MUL_MAT] = &product_kernel,
        [GGML_OP_MUL_MAT_ID] = &product_kernel,
        [GGML_OP_FLASH_ATTN_EXT] = &attention_kernel,
        [GGML_OP_ADD] = &arithmetic_kernel,
        [GGML_OP_MUL] = &arithmetic_kernel,
        [GGML_OP_UNARY] = &activation_kernel,
        [GGML_OP_GLU] = &activation_kernel,
        [GGML_OP_NORM] = &norm_kernel,
        [GGML_OP_RMS_NORM] = &norm_kernel,
        [GGML_OP_ROPE] = &rope_kernel,
        [GGML_OP_SET_ROWS] = &set_rows_kernel,
        [GGML_OP_CPY] = &to_half_kernel,
    },
    .weighted_norm = weighted_rms_norm,
};
