/* In a program that uses this, free() and realloc() zero what they release, for every library. */
#pragma once

#include <stdint.h>

/* Call it first thing in main(). */
void wiping_heap_begin(void);
uint64_t wiping_heap_bytes(void);
