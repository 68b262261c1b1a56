/* A table of fixed size from marks, which are well-mixed 64-bit hashes, to numbers. */
#pragma once

#include <stdlib.h>

#include "base/bytes.h"

struct marks {
    struct __attribute__((packed, aligned(4))) mark_slot {
        uint64_t mark; /* 0 in an empty slot */
        uint32_t value;
    } * slots;
    size_t mask;
};

static inline uint64_t marks_mix(uint64_t x)
{
    __uint128_t product = (__uint128_t)x * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* For at most this many. */
static inline struct marks marks_new(size_t most)
{
    size_t size = 8;
    while (size < 2 * most)
        size *= 2;
    return (struct marks){ must_have(calloc(size, sizeof(struct mark_slot))), size - 1 };
}

static inline struct mark_slot *marks_slot(const struct marks *m, uint64_t mark)
{
    size_t at = (size_t)(mark >> 24) & m->mask;
    while (m->slots[at].mark && m->slots[at].mark != (mark | 1))
        at = (at + 1) & m->mask;
    return &m->slots[at];
}

/* NULL if it was never added. */
static inline uint32_t *marks_find(const struct marks *m, uint64_t mark)
{
    struct mark_slot *slot = marks_slot(m, mark);
    return slot->mark ? &slot->value : NULL;
}

/* A new mark's number is 0. */
static inline uint32_t *marks_add(struct marks *m, uint64_t mark)
{
    struct mark_slot *slot = marks_slot(m, mark);
    slot->mark = mark | 1;
    return &slot->value;
}

static inline void marks_free(struct marks *m)
{
    free(m->slots);
    m->slots = NULL;
}
