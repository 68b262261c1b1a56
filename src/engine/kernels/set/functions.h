/* Elementary functions of vectors, good to about a millionth. */
#pragma once

#include "simd.h"

#define LOG2_E 1.44269504F

/* Adding this rounds a float below 2^22 to an integer, which is then in its low bits. */
#define ROUNDER 12582912.0F

/* 2^x for x up to 127. Exactly 1 at 0, and exactly 0 from -127 down. */
INLINE floats power_of_2(floats x)
{
    x = larger(splat(-127), x);
    floats rounded = x + (ROUNDER + 127);
    floats f = x - (rounded - (ROUNDER + 127));
    /* The series of e^(f ln 2). */
    floats p = mul_add(splat(1.5403530e-4F), f, splat(1.3333558e-3F));
    p = mul_add(p, f, splat(9.6181291e-3F));
    p = mul_add(p, f, splat(5.5504109e-2F));
    p = mul_add(p, f, splat(0.24022651F));
    p = mul_add(p, f, splat(0.69314718F));
    p = mul_add(p, f, splat(1));
    return p * (floats)((words)rounded << 23);
}

/* x / (1 + e^-y) */
INLINE floats times_sigmoid(floats x, floats y)
{
    return x / (1 + power_of_2(smaller(splat(100), y * -LOG2_E)));
}

INLINE floats hyperbolic_tangent(floats x)
{
    return times_sigmoid(splat(2), x + x) - 1;
}

/* For angles up to about a million. */
INLINE void sine_and_cosine(floats x, floats *sine, floats *cosine)
{
    /* x = n pi + r. Two floats hold pi, and the fused products lose nothing. */
    floats rounded = mul_add(x, splat(0.318309886F), splat(ROUNDER));
    floats n = rounded - ROUNDER;
    floats r = mul_add(n, splat(8.74227766e-8F), mul_add(n, splat(-3.14159274F), x));
    floats r2 = r * r;
    /* Both series at once: term k is term k - 2 times -r^2 / (k (k - 1)). */
    floats s = splat(1);
    floats c = splat(1);
    UNROLL
    for (int k = 12; k > 0; k -= 2) {
        s = mul_add(s, r2 * (-1.0F / (float)(k * (k + 1))), splat(1));
        c = mul_add(c, r2 * (-1.0F / (float)(k * (k - 1))), splat(1));
    }
    words sign = (words)rounded << 31;
    *sine = (floats)((words)(s * r) ^ sign);
    *cosine = (floats)((words)c ^ sign);
}
