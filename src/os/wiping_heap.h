/* In a program that links this folder, free() and realloc() zero what they release, for every
 * library. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call it first thing in main(). */
void wiping_heap_begin(void);
uint64_t wiping_heap_bytes(void);
/* For validation, which measures what an ordinary heap leaves of a canary. */
void wiping_heap_pause(bool paused);
