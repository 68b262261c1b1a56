/* GGUF's layouts of quantized weights. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FIELD(block, type, field) ((block) + offsetof(struct type, field))

enum { NIBBLES = 0x0f0f0f0f, EACH_BYTE = 0x01010101 };

struct q4_0 {
    uint16_t scale;
    uint8_t nibbles[16];
};

struct q5_0 {
    uint16_t scale;
    uint8_t fifth_bits[4], nibbles[16];
};

struct q8_0 {
    uint16_t scale;
    int8_t bytes[32];
};

/* Q4_K and Q5_K begin with two factors, and with eight scales and eight minimums of six bits. */
struct k_head {
    uint16_t scale_factor, minimum_factor;
    uint8_t packed[12];
};

struct q4_k {
    struct k_head head;
    uint8_t nibbles[4][32]; /* Two blocks each. */
};

struct q5_k {
    struct k_head head;
    uint8_t fifth_bits[32]; /* Bit b belongs to block b. */
    uint8_t nibbles[4][32];
};

struct q6_k {
    uint8_t nibbles[2][2][32]; /* [h][p] holds blocks 4h + p and 4h + p + 2. */
    uint8_t top_bits[2][32];   /* [h] holds two bits each of blocks 4h to 4h + 3. */
    int8_t scales[16];
    uint16_t factor;
};
