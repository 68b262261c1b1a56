/* Transposing loads: they read LANES rows, stride bytes apart, and put one row in each lane. */
#pragma once

#include "simd.h"

/* Transposes the 4 by 4 words in each 128 bits. */
INLINE void transpose4(const raw in[4], words out[4])
{
    raw a = X86(unpacklo_epi32)(in[0], in[1]);
    raw b = X86(unpackhi_epi32)(in[0], in[1]);
    raw c = X86(unpacklo_epi32)(in[2], in[3]);
    raw d = X86(unpackhi_epi32)(in[2], in[3]);
    out[0] = (words)X86(unpacklo_epi64)(a, c);
    out[1] = (words)X86(unpackhi_epi64)(a, c);
    out[2] = (words)X86(unpacklo_epi64)(b, d);
    out[3] = (words)X86(unpackhi_epi64)(b, d);
}

/* Hides where a pointer came from. Otherwise the compiler computes every row's address ahead of the
 * loop, and keeps them on the stack. */
INLINE const char *next_row(const char *row, size_t stride)
{
    row += stride;
    __asm__("" : "+r"(row));
    return row;
}

/* out[i] gets word i of each row, for 16 bytes of the rows. */
INLINE void load_columns4(const char *row, size_t stride, words out[4])
{
    raw rows[4];
    UNROLL
    for (int i = 0; i < 4; i++, row = next_row(row, stride)) {
#ifdef AVX512
        raw x = _mm512_castsi128_si512(load16(row));
        x = _mm512_inserti32x4(x, load16(row + 4 * stride), 1);
        x = _mm512_inserti32x4(x, load16(row + 8 * stride), 2);
        rows[i] = _mm512_inserti32x4(x, load16(row + 12 * stride), 3);
#else
        rows[i] = _mm256_set_m128i(load16(row + 4 * stride), load16(row));
#endif
    }
    transpose4(rows, out);
}

/* The same for 32 bytes of the rows. */
INLINE void load_columns8(const char *row, size_t stride, words out[8])
{
#ifdef AVX512
    raw first[4], second[4];
    UNROLL
    for (int i = 0; i < 4; i++, row = next_row(row, stride)) {
        raw a =
            _mm512_inserti64x4(_mm512_castsi256_si512(load32(row)), load32(row + 4 * stride), 1);
        raw b = _mm512_inserti64x4(_mm512_castsi256_si512(load32(row + 8 * stride)),
                                   load32(row + 12 * stride), 1);
        first[i] = _mm512_shuffle_i32x4(a, b, 0x88);
        second[i] = _mm512_shuffle_i32x4(a, b, 0xdd);
    }
    transpose4(first, out);
    transpose4(second, out + 4);
#else
    load_columns4(row, stride, out);
    load_columns4(row + 16, stride, out + 4);
#endif
}

/* Converts count half-precision numbers of each row, a multiple of 16. Number i goes to
 * out[i * width]. */
INLINE void load_half_columns(const char *row, size_t stride, int64_t count, floats *out,
                              int64_t width)
{
    for (int64_t i = 0; i < count; i += 16) {
        words pairs[8];
        load_columns8(row + 2 * i, stride, pairs);
        UNROLL
        for (int j = 0; j < 8; j++, out += 2 * width)
            split_halves(pairs[j], out, out + width);
    }
}
